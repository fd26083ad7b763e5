// The chosen contact: its picture, its facts, its note and the verdict buttons.

function detailView(app) {
  const [canvas, note] = [$("chip"), $("note")];
  let zoom = 1;
  let plain = false;
  let shown = null;

  function placeFacts(entry) {
    if (!isPlaced(entry)) return [["Position", "unknown"]];
    const button = element("button", { className: "link", onclick: () => copy(decimalDegrees(entry)) }, "Copy");
    return [
      ["Position", element("span", {}, decimalDegrees(entry), " ", button)],
      ["", degreesAndMinutes(entry)],
      ["Within", radiusOf(entry)],
      ["Depth", known(entry.depth_m) ? `${metres(entry.depth_m)} m of water` : "not logged"],
    ];
  }

  function objectFacts(entry) {
    const renamed = known(entry.id) && entry.name !== `${entry.id}`;
    return [
      ...placeFacts(entry),
      !entry.isMark && ["Size", sizesOf(entry)],
      renamed && ["Was", `${entry.id}, before exported ids were applied`],
    ];
  }

  function lookFacts(entry, seen) {
    const range = known(seen.ground_range_m) ? `, ${metres(seen.ground_range_m)} m out` : "";
    const span = entry.last_time - entry.first_time >= 60 && known(entry.first_time);
    const [first, last] = span ? [entry.first_time, entry.last_time].map(clockTime) : [];
    const sameDay = span && first.slice(0, 10) === last.slice(0, 10);
    return [
      !entry.isMark && ["Seen", passesOf(entry)],
      span && ["", sameDay ? `${first.slice(11, 16)} to ${last.slice(11, 16)} UTC` : `${first.slice(0, 10)} to ${last.slice(0, 10)}`],
      entry.change && ["Change", changeOf(entry)],
      [known(seen.recording.file) ? "File" : "Stream", seen.recording.name],
      ["Ping", `${seen.ping}, ${seen.side}${range}`],
      known(seen.x) && ["Pixel", `${seen.x}, ${seen.y}`],
      known(seen.time) && ["Time", clockTime(seen.time)],
    ];
  }

  async function paint() {
    const entry = app.chosen;
    if (!entry) return;
    const [seen, size] = [entry.sightings[app.look], [canvas.clientWidth, canvas.clientHeight]];
    if ($("before")) paintChange($("before"), entry.before, seen.side, ...size, { zoom, plain });
    await paintObject(canvas, seen, ...size, { zoom, plain });
    requestAnimationFrame(() => app.wasShown(entry));
  }

  function showFacts(entry, seen) {
    $("clear").replaceChildren(element("kbd", {}, "0"), entry.isMark ? " Remove" : " Clear");
    $("detail-name").textContent = titleOf(entry);
    $("detail-rank").textContent = entry.isMark ? originOf(entry) : `rank ${entry.rank} · score ${entry.score.toFixed(2)}`;
    note.placeholder = `Note on ${titleOf(entry).replace(/^./, (letter) => letter.toLowerCase())}`;
    const lists = [objectFacts(entry), lookFacts(entry, seen)].map((facts) => element("dl", {}, ...termsOf(facts.filter(Boolean))));
    $("facts").replaceChildren(...lists);
    const tabs = entry.sightings.map(({ score }, look) => {
      const button = element("button", { title: "Each detection, by its score (← →)", onclick: () => app.choose(entry, look) });
      button.textContent = score?.toFixed(2) ?? look + 1;
      button.setAttribute("aria-pressed", look === app.look);
      return button;
    });
    $("looks").replaceChildren(...(tabs.length > 1 ? tabs : []));
  }

  function fitNote() {
    note.style.height = "0";
    note.style.height = `${note.scrollHeight + 2}px`;
  }

  function redraw() {
    const entry = app.chosen;
    [$("detail-body").hidden, $("detail-empty").hidden] = [!entry, Boolean(entry)];
    if (!entry) return (shown = null);
    for (const button of $("verdicts").querySelectorAll("[data-verdict]")) {
      button.setAttribute("aria-pressed", button.dataset.verdict === entry.verdict);
    }
    $("next").classList.toggle("due", Boolean(entry.verdict));
    $("next").disabled = entry === app.shown.at(-1);
    if (note.value !== entry.note) note.value = entry.note;
    if (shown?.note !== entry.note) fitNote();
    const [last, seen] = [shown, entry.sightings[app.look]];
    shown = { seen, name: entry.name, note: entry.note };
    if (last?.seen === seen && last.name === entry.name) return;
    showFacts(entry, seen);
    paint();
  }

  function zoomBy(factor) {
    zoom = clamp(zoom * factor, 0.2, 2.25);
    paint();
  }
  $("chip-in").onclick = () => zoomBy(1.5);
  $("chip-out").onclick = () => zoomBy(1 / 1.5);
  new ResizeObserver(paint).observe(canvas);
  addEventListener("resize", fitNote);

  return {
    redraw,
    hideMarks(hidden) {
      plain = hidden;
      paint();
    },
  };
}
