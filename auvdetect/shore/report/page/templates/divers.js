// The divers' list: the confirmed contacts by rank, on paper.

const PRINTED_PICTURE = [330, 190];
// By sighting.
const printedPictures = new WeakMap();

function diversFacts(entry) {
  return [
    ["Within", radiusOf(entry)],
    ["Water depth", known(entry.depth_m) ? `${metres(entry.depth_m)} m` : "not logged"],
    ["Size", isMeasured(entry) ? sizesOf(entry) : "not measured"],
    isMeasured(entry) ? ["Seen", passesOf(entry)] : ["Source", originOf(entry).toLowerCase()],
    entry.change && ["Change", changeOf(entry)],
  ].filter(Boolean);
}

// What a diver must know of the seabed that is not on the list.
function searchFacts(threshold) {
  const { task, headline, not_searched, gaps, problems } = DATA.summary;
  const clearance = task.length ? `${clearanceAt(threshold)} at the threshold of ${threshold.toFixed(2)}` : "unknown: no task area was given";
  const largest = gaps.slice(0, 5).map(([kind, size, lon, lat]) => `${size} (${kind}) at ${lat}, ${lon}`);
  return [
    ["Clearance", clearance],
    ...(task.length ? task : headline.slice(0, 1)),
    ["Not searched", not_searched],
    ...largest.map((text, index) => [index ? "" : "Largest gaps", text]),
    ...problems.slice(0, 5).map((text, index) => [index ? "" : "Warnings", text]),
    ...(problems.length > 5 ? [["", `and ${problems.length - 5} more, in the report's Summary`]] : []),
  ];
}

// The browser's own Print does not wait for a picture to be painted. Until then, the detector's chip stands in.
function printedPicture(seen) {
  if (printedPictures.has(seen)) return printedPictures.get(seen);
  if (seen.chip) return element("img", { src: `data:image/jpeg;base64,${seen.chip.jpeg}` });
  return element("p", {}, "The picture was not ready. Print again.");
}

function fillDiversList(app) {
  const sent = confirmed();
  const lines = (...texts) => texts.filter(Boolean).map((text) => element("p", {}, text));
  const rows = sent.map((entry, index) => {
    const [best] = entry.sightings;
    const place = isPlaced(entry)
      ? [decimalDegrees(entry), degreesAndMinutes(entry)]
      : ["No position", `${best.recording.name}, ${known(best.x) ? `pixel ${best.x}, ${best.y}` : `ping ${best.ping}`}`];
    return element("article", {},
      element("b", { className: "rank" }, `${index + 1}`),
      printedPicture(best),
      element("div", {},
        element("h2", {}, `${titleOf(entry)} · ${VERDICTS[entry.verdict]}`),
        element("div", { className: "place" }, ...lines(...place)),
        element("dl", {}, ...termsOf(diversFacts(entry)))),
      element("div", { className: "note" }, ...lines(entry.note.trim())));
  });
  const count = `${plural(sent.length, "confirmed contact")}, printed ${clockTime(Date.now() / 1000)}.`;
  $("divers-search").replaceChildren(...termsOf(searchFacts(app.threshold)));
  $("divers-remarks").replaceChildren(...lines(count, ...exportWarnings(app.threshold)));
  $("divers-rows").replaceChildren(...rows);
}

// Keeps the first pictures ready, for a Print command that comes without warning.
function diversView() {
  const KEPT_READY = 200;
  let painting = Promise.resolve();

  async function paint(count) {
    for (const { sightings: [best] } of confirmed().slice(0, count)) {
      if (printedPictures.has(best)) continue;
      const canvas = element("canvas");
      await paintObject(canvas, best, ...PRINTED_PICTURE);
      printedPictures.set(best, canvas);
    }
  }
  const paintAll = (count = Infinity) => (painting = painting.then(() => paint(count)));
  return { redraw: () => paintAll(KEPT_READY), paintAll };
}
