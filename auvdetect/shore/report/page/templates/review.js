// The verdicts: how they are held, and written and read as a review file. The format is that of auvdetect/review.py.

const review = {
  // The detector's contacts by rank; the operator's own marks; objects of recordings that are not here.
  contacts: DATA.contacts.map((contact) => ({ ...contact, name: `${contact.id}`, verdict: null, note: "", elsewhere: [] })),
  marks: [],
  foreign: [],
  // Every id that has left the page, with the sightings of its object. Nothing takes one out, not even Undo.
  exported: [],
};

const entries = () => [...review.marks, ...review.contacts];
const isConfirmed = (entry) => entry.verdict === "mine-like" || entry.verdict === "other-object";
const isReviewed = (entry) => Boolean(entry.isMark || entry.verdict || entry.note.trim());
// The threshold never hides the operator's own work, nor what is new since the baseline.
const isListed = (entry, threshold) => isReviewed(entry) || entry.score >= threshold || entry.change === "new";
const titleOf = (entry) => (entry.name.startsWith("M") ? `Mark ${entry.name}` : `Contact ${entry.name}`);

// A mark keeps the number that it was saved with, if that is free.
function addMark(sightings, missed = true, wanted = null) {
  const { lat, lon, position_error_m, depth_m } = sightings[0];
  const isFree = Number.isSafeInteger(wanted) && wanted > 0 && !review.marks.some((mark) => mark.name === `M${wanted}`);
  const mark = { isMark: true, name: isFree ? `M${wanted}` : unusedName("M"), missed, lat, lon, position_error_m, depth_m, sightings };
  review.marks.push(Object.assign(mark, { verdict: null, note: "", elsewhere: [] }));
  return mark;
}

function storedSighting({ recording, side, ping, sample, time, lat, lon }) {
  const { file, fingerprint, stream } = recording;
  return { ...(known(file) ? { file, fingerprint } : { stream }), side, ping, sample, time: isoTime(time), lat, lon };
}

// An entry's own are worked out once, since the whole review is stored at every verdict.
const storedSightings = (entry) => [...(entry.ownStored ??= entry.sightings.map(storedSighting)), ...entry.elsewhere];

function reviewDocument() {
  const objects = entries()
    .filter(isReviewed)
    .map((entry) => ({
      verdict: entry.verdict,
      note: entry.note.trim(),
      missed: entry.missed ?? false,
      mark: numberIn(entry.name, "M") || undefined,
      lat: entry.lat,
      lon: entry.lon,
      sightings: storedSightings(entry),
    }));
  const { foreign, exported } = review;
  return { format: "auvdetect-review", version: 1, model: DATA.model, exported, objects: [...objects, ...foreign] };
}

// Throws a message for the operator, before anything has changed.
function checkedReview(text) {
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw new Error("it is not JSON text");
  }
  if (parsed?.format !== "auvdetect-review" || !Array.isArray(parsed.objects)) throw new Error("it is not a review file");
  if (parsed.version !== 1) throw new Error(`it has version ${parsed.version}, and this report reads version 1`);
  const spelt = (word) => String(word).toLowerCase().trim().replace(/[\s_]+/g, "-");
  const isText = (value) => !known(value) || typeof value === "string";
  const isCount = (value) => Number.isSafeInteger(value) && value >= 0;
  const within = (value, limit) => !known(value) || (typeof value === "number" && Math.abs(value) <= limit);
  const isPlace = ({ lat, lon }) => within(lat, 90) && within(lon, 180);
  const isSighting = (seen) =>
    known(seen?.file ?? seen?.stream) &&
    [seen.file, seen.stream, seen.fingerprint, seen.time].every(isText) &&
    ["port", "starboard"].includes((seen.side = spelt(seen.side))) &&
    isCount(seen.ping) && isCount(seen.sample) && isPlace(seen) &&
    !(known(seen.time) && Number.isNaN(Date.parse(seen.time)));
  const isSeen = (item) => Array.isArray(item?.sightings) && item.sightings.length && item.sightings.every(isSighting);
  parsed.exported ??= [];
  if (!Array.isArray(parsed.exported) || !parsed.exported.every((item) => isSeen(item) && typeof item.id === "string" && /^M?\d{1,15}$/.test(item.id))) {
    throw new Error("its list of exported ids is damaged");
  }
  parsed.objects.forEach((item, index) => {
    const sound =
      isSeen(item) &&
      (!known(item.verdict) || Object.hasOwn(VERDICTS, (item.verdict = spelt(item.verdict)))) &&
      isText(item.note) && isPlace(item) && [undefined, true, false].includes(item.missed);
    if (!sound) throw new Error(`object ${index + 1} is damaged`);
  });
  return parsed;
}

// Gives a function that brings the verdicts back to what they are now.
function checkpoint() {
  const [marks, foreign] = [[...review.marks], review.foreign];
  const states = entries().map((entry) => [entry, { verdict: entry.verdict, note: entry.note, elsewhere: entry.elsewhere }]);
  return () => {
    Object.assign(review, { marks: [...marks], foreign });
    for (const [entry, state] of states) Object.assign(entry, state);
  };
}
