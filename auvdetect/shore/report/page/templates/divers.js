// The divers' list: the confirmed contacts by rank, on paper.

const PRINTED_PICTURE = [330, 190];
const printedPictures = new WeakMap();

function diversFacts(entry) {
  return [
    ["Within", radiusOf(entry)],
    ["Water depth", known(entry.depth_m) ? `${metres(entry.depth_m)} m` : "not logged"],
    ["Size", entry.isMark ? "not measured" : sizesOf(entry)],
    ["Seen", entry.isMark ? originOf(entry).toLowerCase() : passesOf(entry)],
    entry.change && ["Change", changeOf(entry)],
  ].filter(Boolean);
}

// Printing does not wait for a picture to be decoded, so each is painted once its contact is confirmed.
function printedPicture(entry) {
  if (!printedPictures.has(entry)) {
    const canvas = element("canvas");
    printedPictures.set(entry, { canvas, painted: paintObject(canvas, entry.sightings[0], ...PRINTED_PICTURE) });
  }
  return printedPictures.get(entry);
}

// The text is in place at once; the promise is for the pictures.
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
      printedPicture(entry).canvas,
      element("div", {},
        element("h2", {}, `${titleOf(entry)} · ${VERDICTS[entry.verdict]}`),
        element("div", { className: "place" }, ...lines(...place)),
        element("dl", {}, ...termsOf(diversFacts(entry)))),
      element("div", { className: "note" }, ...lines(entry.note.trim())));
  });
  const count = `${plural(sent.length, "confirmed contact")}, printed ${clockTime(Date.now() / 1000)}.`;
  $("divers-remarks").replaceChildren(...lines(count, ...exportWarnings(app.threshold)));
  $("divers-rows").replaceChildren(...rows);
  return Promise.all(sent.map((entry) => printedPicture(entry).painted));
}

// Keeps the pictures ready, a few at a time, for a Print command that comes without warning.
function diversView() {
  let timer;
  async function prepare() {
    const next = entries().filter(isConfirmed).slice(0, 200).find((entry) => !printedPictures.has(entry));
    if (!next) return;
    await printedPicture(next).painted;
    redraw(50);
  }
  function redraw(delay = 500) {
    clearTimeout(timer);
    timer = setTimeout(prepare, delay);
  }
  return { redraw };
}
