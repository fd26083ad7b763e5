// Going to a file by its name.

function finderView(app) {
  const [dialog, field] = [$("finder"), $("finder-name")];
  const MAX_ROWS = 300;

  function go(recording) {
    dialog.close();
    const lookIn = (entry) => entry.sightings.findIndex((seen) => seen.recording === recording);
    const best = app.listed.find((entry) => lookIn(entry) >= 0);
    app.hold(best, best && lookIn(best));
    if (!best) views.waterfall.showRecording(recording);
    say(`${recording.name}: ${best ? "this is its first contact" : "it has no contact at this threshold"}.`);
    $("list").focus();
  }

  function matches() {
    const words = field.value.toLowerCase().split(/\s+/);
    const found = DATA.recordings.filter(({ name, tiles }) => tiles.length && words.every((word) => name.toLowerCase().includes(word)));
    const isExact = ({ name }) => name.toLowerCase() === field.value.trim().toLowerCase();
    return [...found.filter(isExact), ...found.filter((recording) => !isExact(recording))];
  }

  function list() {
    const counts = new Map(DATA.recordings.map((recording) => [recording, 0]));
    for (const entry of app.listed) {
      for (const recording of new Set(entry.sightings.map((seen) => seen.recording))) counts.set(recording, counts.get(recording) + 1);
    }
    const found = matches();
    const row = (recording) =>
      element("button", { onclick: () => go(recording) }, element("span", {}, recording.name), plural(counts.get(recording), "contact"));
    const more = found.length > MAX_ROWS ? `${found.length - MAX_ROWS} more; type more of the name.` : found.length ? "" : "No file has that name.";
    $("finder-rows").replaceChildren(...found.slice(0, MAX_ROWS).map(row), element("p", {}, more));
  }

  field.oninput = list;
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || !matches().length) return;
    event.preventDefault();
    go(matches()[0]);
  };
  $("show-finder").onclick = () => {
    field.value = "";
    list();
    dialog.showModal();
    field.focus();
  };
}
