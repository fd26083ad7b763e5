// The list of contacts, and the words for one that the list, the details and the divers' list share.

const footprintOf = (entry) => `${metres(entry.length_m)} × ${metres(entry.width_m)} m`;
const sizesOf = (entry) => footprintOf(entry) + (known(entry.height_m) ? `, ${metres(entry.height_m)} m high` : "");
const originOf = (entry) => (entry.missed ? "Marked by hand" : "From a loaded review");
const madeOf = (entry) => (known(entry.made) ? `made ${entry.made.toFixed(2)}` : "");
const radiusOf = (entry) => (known(entry.position_error_m) ? `${metres(entry.position_error_m)} m (95%)` : "unknown");
const termsOf = (facts) => facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);

function passesOf({ looks, chances }) {
  const passes = (count) => `${count} ${count === 1 ? "pass" : "passes"}`;
  return known(chances) && chances >= looks ? `on ${looks} of ${passes(chances)}` : `on ${passes(looks)}`;
}

// Only the rows in view exist, however long the list.
function listView(app) {
  const ROW_HEIGHT = 68;
  const [box, holder] = [$("list"), $("rows")];
  let rows = new Map();

  function newRow(entry) {
    const chip = element("canvas");
    paintThumbnail(chip, entry.sightings[0], 58);
    const row = element("div", { className: "row", onclick: () => app.choose(entry) }, chip, element("div"));
    row.setAttribute("role", "option");
    return holder.appendChild(row);
  }

  function fill(row, entry, index) {
    row.style.top = `${index * ROW_HEIGHT}px`;
    row.dataset.verdict = entry.verdict ?? "";
    row.setAttribute("aria-selected", entry === app.chosen);
    const content = `${entry.name} ${entry.verdict} ${entry.note}`;
    if (row.content === content) return;
    Object.assign(row, { content, id: `row-${entry.name}`, title: entry.note });
    const [best] = entry.sightings;
    const passes = () => passesOf(entry).replace("on ", "").replace(" of ", "/");
    row.lastChild.replaceChildren(
      element("div", { className: "bar" },
        element("b", {}, entry.name.startsWith("M") ? entry.name : `#${entry.name}`),
        element("em", {}, entry.change && entry.change !== "unchanged" ? entry.change : ""),
        element("b", {}, entry.score?.toFixed(2) ?? "")),
      element("p", {}, isMeasured(entry) ? `${footprintOf(entry)} · ${passes()}` : originOf(entry)),
      element("p", { className: "bar" }, element("span", {}, VERDICTS[entry.verdict] ?? ""), madeOf(entry)),
      element("p", { className: "aside" }, entry.note.trim() ? `“${entry.note}”` : entry.remark ?? (isPlaced(entry) ? "" : best.recording.name)),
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
    const unknown = app.listed.filter(FILTERS.unknown).length;
    const texts = {
      all: none,
      open: "Nothing is left to review at this threshold.",
      new: unknown ? `None is known to be new, but the baseline cannot tell for ${unknown}. See Unknown.` : "No contact is new.",
      unknown: "The baseline could tell for every contact.",
    };
    Object.assign($("list-empty"), { hidden: app.shown.length > 0, textContent: texts[app.filter] ?? "None yet." });
  }
  const redraw = oncePerFrame(draw);
  box.addEventListener("scroll", redraw);
  new ResizeObserver(redraw).observe(box);

  return {
    redraw,
    load() {
      for (const row of rows.values()) row.content = null;
    },
    reveal(entry) {
      const top = app.shown.indexOf(entry) * ROW_HEIGHT;
      holder.style.height = `${app.shown.length * ROW_HEIGHT}px`;
      // The next contact stays in view below the chosen one.
      if (top >= 0) box.scrollTop = clamp(box.scrollTop, top + 2 * ROW_HEIGHT - box.clientHeight, top);
    },
  };
}
