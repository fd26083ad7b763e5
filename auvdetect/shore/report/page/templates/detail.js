// The chosen contact: its picture, its facts, its note and the verdict buttons.

function detailView(app) {
  const [canvas, note] = [$("chip"), $("note")];
  let zoom = 1;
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
    const renamed = !entry.isMark && entry.name !== `${entry.id}`;
    return [
      ...placeFacts(entry),
      isMeasured(entry) && ["Size", sizesOf(entry)],
      known(entry.made) && ["Made", `${entry.made.toFixed(2)} (0 is like a rock, 1 like a made object)`],
      renamed && ["Was", `${entry.id}, before exported ids were applied`],
    ];
  }

  function lookFacts(entry, seen) {
    if (DATA.from_modem) return [isMeasured(entry) && ["Seen", passesOf(entry)], entry.remark && ["", entry.remark]];
    const range = known(seen.ground_range_m) ? `, ${metres(seen.ground_range_m)} m out` : "";
    const span = entry.last_time - entry.first_time >= 60 && known(entry.first_time);
    const [first, last] = span ? [entry.first_time, entry.last_time].map(clockTime) : [];
    const sameDay = span && first.slice(0, 10) === last.slice(0, 10);
    return [
      isMeasured(entry) && ["Seen", passesOf(entry)],
      span && ["", sameDay ? `${first.slice(11, 16)} to ${last.slice(11, 16)} UTC` : `${first.slice(0, 10)} to ${last.slice(0, 10)}`],
      [known(seen.recording.file) ? "File" : "Stream", seen.recording.name],
      ["Ping", `${seen.ping}, ${seen.side}${range}`],
      known(seen.x) && ["Pixel", `${seen.x}, ${seen.y}`],
      known(seen.time) && ["Time", clockTime(seen.time)],
    ];
  }

  // Before and After are cut alike from the two surveys, so they have one scale and one extent.
  function paint() {
    const entry = app.chosen;
    if (!entry) return;
    const [seen, plain] = [entry.sightings[app.look], app.marksHidden];
    $("pair").hidden = !entry.before && !entry.after;
    paintObject(canvas, seen, canvas.clientWidth, canvas.clientHeight, { zoom, plain });
    if ($("pair").hidden) return;
    const { clientWidth, clientHeight } = $("before");
    for (const when of ["before", "after"]) paintChange($(when), entry[when], seen.side, clientWidth, clientHeight, { plain });
  }

  function showWhereKeysGo() {
    const [entry, inNote] = [app.chosen, document.activeElement === note];
    let text = entry ? `Keys judge ${titleOf(entry)}. Enter begins a note.` : "No contact is chosen.";
    if (entry && inNote) text = `Keys write a note on ${titleOf(entry)}. Enter ends it.`;
    Object.assign($("keys-go"), { textContent: text, className: inNote ? "writing" : "" });
  }

  function showFacts(entry, seen) {
    $("clear").replaceChildren(element("kbd", {}, "0"), entry.isMark ? " Remove" : " Clear");
    $("detail-name").textContent = titleOf(entry);
    $("detail-rank").textContent = entry.isMark ? originOf(entry) : `rank ${entry.rank} · score ${entry.score.toFixed(2)}`;
    note.placeholder = `Note on ${titleOf(entry).replace(/^./, (letter) => letter.toLowerCase())} (Enter)`;
    const lists = [objectFacts(entry), lookFacts(entry, seen)].map((facts) => element("dl", {}, ...termsOf(facts.filter(Boolean))));
    const change = entry.change ? [element("dl", { id: "change" }, ...termsOf([["Change", changeOf(entry)]]))] : [];
    $("facts").replaceChildren(...change, ...lists);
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
    showWhereKeysGo();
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

  return { load: () => (shown = null), redraw, paint, showWhereKeysGo };
}
