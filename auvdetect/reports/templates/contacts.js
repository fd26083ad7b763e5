// The list of contacts, the chosen one's details, and the threshold's controls.

const sizesOf = (entry) => `${metres(entry.length_m)} × ${metres(entry.width_m)} m`;
const originOf = (entry) => (entry.missed ? "Marked by hand" : "From a loaded review");

// Only the rows in view exist, however long the list.
function listView(app) {
  const ROW_HEIGHT = 68;
  const [box, holder] = [$("list"), $("rows")];
  let rows = new Map();

  function newRow(entry) {
    const chip = element("canvas");
    paintChip(chip, entry.sightings[0], 58, 58);
    const row = element("div", { className: "row", id: `row-${entry.name}`, onclick: () => app.choose(entry) }, chip, element("div"));
    row.setAttribute("role", "option");
    return holder.appendChild(row);
  }

  function fill(row, entry, index) {
    row.style.top = `${index * ROW_HEIGHT}px`;
    row.dataset.verdict = entry.verdict ?? "";
    row.setAttribute("aria-selected", entry === app.chosen);
    const content = `${entry.verdict} ${entry.note}`;
    if (row.content === content) return;
    row.content = content;
    const [best] = entry.sightings;
    const height = known(entry.height_m) ? `, ${metres(entry.height_m)} high` : "";
    const place = known(entry.lat) ? decimalDegrees(entry) : `${best.recording.name}, ping ${best.ping}`;
    row.lastChild.replaceChildren(
      element("div", { className: "bar" },
        element("b", {}, entry.isMark ? entry.name : `#${entry.name}`),
        element("span", {}, VERDICTS[entry.verdict] ?? ""),
        element("b", {}, entry.score?.toFixed(2) ?? "")),
      element("p", {}, entry.isMark ? originOf(entry) : `${sizesOf(entry)}${height} · ${plural(entry.looks, "look")}`),
      element("p", {}, entry.note ? `“${entry.note}”` : place),
    );
  }

  function draw() {
    holder.style.height = `${app.shown.length * ROW_HEIGHT}px`;
    const first = Math.max(Math.floor(box.scrollTop / ROW_HEIGHT) - 2, 0);
    const inView = app.shown.slice(first, first + Math.ceil(box.clientHeight / ROW_HEIGHT) + 5);
    const kept = new Map(inView.map((entry) => [entry, rows.get(entry) ?? newRow(entry)]));
    for (const [entry, row] of rows) if (!kept.has(entry)) row.remove();
    rows = kept;
    inView.forEach((entry, offset) => fill(rows.get(entry), entry, first + offset));
    box.setAttribute("aria-activedescendant", rows.get(app.chosen)?.id ?? "");
    const none = review.contacts.some((contact) => contact.score < app.threshold)
      ? "No contact reaches this threshold. Lower it to see weaker ones."
      : "The detector reported no contact.";
    const texts = { all: none, open: "Nothing is left to review at this threshold." };
    Object.assign($("list-empty"), { hidden: app.shown.length > 0, textContent: texts[app.filter] ?? "None yet." });
  }
  const redraw = oncePerFrame(draw);
  box.addEventListener("scroll", redraw);
  new ResizeObserver(redraw).observe(box);

  return {
    redraw,
    reveal(entry) {
      const top = app.shown.indexOf(entry) * ROW_HEIGHT;
      holder.style.height = `${app.shown.length * ROW_HEIGHT}px`;
      // The next contact stays in view below the chosen one.
      if (top >= 0) box.scrollTop = clamp(box.scrollTop, top + 2 * ROW_HEIGHT - box.clientHeight, top);
    },
  };
}

function detailView(app) {
  function factsOf(entry, seen) {
    const error = known(entry.position_error_m) ? `${metres(entry.position_error_m)} m (95%)` : "unknown";
    const range = known(seen.ground_range_m) ? `, ${metres(seen.ground_range_m)} m out` : "";
    const detections = entry.sightings.length === entry.looks ? "" : `; ${plural(entry.sightings.length, "detection")} in all`;
    return [
      !entry.isMark && ["Size", sizesOf(entry) + (known(entry.height_m) ? `, ${metres(entry.height_m)} m high` : "")],
      ["Position", known(entry.lat) ? decimalDegrees(entry) : "unknown"],
      known(entry.lat) && ["", degreesAndMinutes(entry)],
      known(entry.lat) && ["Within", error],
      !entry.isMark && ["Looks", `${entry.looks}${detections}`],
      [known(seen.recording.file) ? "File" : "Stream", seen.recording.name],
      ["Ping", `${seen.ping}, ${seen.side}${range}`],
      known(seen.x) && ["Pixel", `${seen.x}, ${seen.y}`],
      known(seen.time) && ["Time", `${isoTime(seen.time).slice(0, 19).replace("T", " ")} UTC`],
    ].filter(Boolean);
  }

  let painted = null;
  function redraw() {
    const entry = app.chosen;
    [$("detail-body").hidden, $("detail-empty").hidden] = [!entry, Boolean(entry)];
    if (!entry) return;
    for (const button of $("verdicts").querySelectorAll("[data-verdict]")) {
      button.setAttribute("aria-pressed", button.dataset.verdict === entry.verdict);
    }
    if ($("note").value !== entry.note) $("note").value = entry.note;
    const seen = entry.sightings[app.look];
    if (painted === seen) return;
    painted = seen;
    paintChip($("chip"), seen, 204, 140, true);
    $("clear").replaceChildren(element("kbd", {}, "0"), entry.isMark ? " Remove" : " Clear");
    $("detail-name").textContent = entry.isMark
      ? `${entry.name} · ${originOf(entry).toLowerCase()}`
      : `Contact ${entry.name} · score ${entry.score.toFixed(2)}`;
    $("facts").replaceChildren(
      ...factsOf(entry, seen).flatMap(([name, value]) => [element("dt", {}, name), element("dd", { title: value }, value)]),
    );
    const tabs = entry.sightings.map(({ score }, look) => {
      const button = element("button", { title: "Each detection, by its score (← →)", onclick: () => app.choose(entry, look) });
      button.textContent = score?.toFixed(2) ?? look + 1;
      button.setAttribute("aria-pressed", look === app.look);
      return button;
    });
    $("looks").replaceChildren(...(tabs.length > 1 ? tabs : []));
  }
  return { redraw };
}

function thresholdView(app) {
  const BINS = 40;
  const slider = $("threshold");
  const scores = review.contacts.map((contact) => contact.score);
  const low = Math.min(DATA.lowest_score, scores.at(-1) ?? Infinity);
  const high = Math.max(scores[0] ?? -Infinity, DATA.threshold + 0.2) + 0.01;
  const counts = new Array(BINS).fill(0);
  for (const score of scores) counts[Math.floor(((score - low) / (high - low)) * BINS)]++;

  function set(value) {
    app.threshold = clamp(value, low, high);
    app.refilter();
  }
  Object.assign(slider, { min: low, max: high, oninput: () => set(slider.valueAsNumber) });
  Object.assign($("threshold-reset"), { onclick: () => set(DATA.threshold), textContent: `Reset to ${DATA.threshold.toFixed(2)}` });

  function redraw() {
    slider.value = app.threshold;
    $("threshold-value").value = app.threshold.toFixed(2);
    $("threshold-reset").disabled = app.threshold === DATA.threshold;
    const context = freshContext($("histogram"));
    const { clientWidth: width, clientHeight: height } = $("histogram");
    counts.forEach((count, bin) => {
      const bar = height * Math.sqrt(count / Math.max(...counts, 1));
      context.fillStyle = low + ((bin + 1) / BINS) * (high - low) > app.threshold ? "#6cb8f0" : "#3b4857";
      context.fillRect((bin * width) / BINS, height - bar, width / BINS - 1, bar);
    });
  }
  return { redraw, nudge: (step) => set(app.threshold + step) };
}
