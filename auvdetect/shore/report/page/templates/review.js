// The verdicts: how they are held, and written and read as a review file. The format is that of auvdetect/review.py.

const review = {
  // The detector's contacts by rank; the operator's own marks; objects of recordings that are not here.
  contacts: [],
  marks: [],
  foreign: [],
  // Every id that has left the page, with the sightings of its object. Nothing takes one out, not even Undo.
  exported: [],
};

// What the detector said of a contact. A review keeps it, for a later report that lacks the contact.
const MEASURES = ["id", "score", "made", "length_m", "width_m", "height_m", "looks", "chances", "position_error_m", "depth_m"];

const entries = () => [...review.marks, ...review.contacts];
const isConfirmed = (entry) => entry.verdict === "mine-like" || entry.verdict === "other-object";
const isMeasured = (entry) => known(entry.score);
const isReviewed = (entry) => Boolean(entry.isMark || entry.verdict || entry.note.trim());
// The threshold never hides the operator's own work, nor what is new since the baseline.
const isListed = (entry, threshold) => isReviewed(entry) || entry.score >= threshold || entry.change === "new";
const titleOf = (entry) => (entry.name.startsWith("M") ? `Mark ${entry.name}` : `Contact ${entry.name}`);

// Only contacts at the starting threshold were set against the baseline.
const notCompared = () => (DATA.changes ? { change: "unknown", reason: "not compared" } : {});
const hasChanges = () => review.contacts.some((entry) => entry.change);
const unreviewed = () => ({ verdict: null, note: "", elsewhere: [] });

// A modem names an object by its id alone, and a new journal gives that id to another object.
const isFarFrom = (old, contact) => isPlaced(old) && isPlaced(contact) && distanceM(old, contact) > DATA.another_object_m;

// Makes the contacts those of DATA. One that is still the same object stays the same entry, with its verdict.
// Gives the reviewed entries that are there no more.
function takeContacts() {
  const recordings = new Map(DATA.recordings.map((recording) => [recording.name, recording]));
  const current = (recording) => DATA.recordings[recording] ?? recordings.get(recording.name) ?? recording;
  for (const { sightings } of [...DATA.contacts, ...review.marks]) for (const seen of sightings) seen.recording = current(seen.recording);

  const spot = ({ recording, side, ping, sample }) => `${recording.name} ${side} ${ping} ${sample}`;
  const held = new Map(review.contacts.map((entry) => [entry.id, entry]));
  review.contacts = DATA.contacts.map((contact) => {
    const old = held.get(contact.id);
    const isSame = old && !isFarFrom(old, contact) && old.sightings.some((seen) => contact.sightings.map(spot).includes(spot(seen)));
    if (isSame) held.delete(contact.id);
    return Object.assign(isSame ? old : { name: `${contact.id}`, ...unreviewed() }, notCompared(), contact);
  });
  for (const entry of entries()) Object.assign(entry, { ownStored: null, mapPoint: null, ribbonPoints: null });
  return [...held.values()].filter(isReviewed);
}

// An object that is no contact of this report. It keeps the number that it was saved with, if that is free.
function addMark(sightings, { missed = true, mark, measured } = {}) {
  const { lat, lon, position_error_m, depth_m } = sightings[0];
  const isNumber = (number) => Number.isSafeInteger(number) && number > 0;
  const wanted = isNumber(mark) ? `M${mark}` : isNumber(measured?.id) ? `${measured.id}` : null;
  const name = wanted && !namesInUse().includes(wanted) ? wanted : unusedName("M");
  const entry = { isMark: true, name, missed, lat, lon, position_error_m, depth_m, sightings, ...unreviewed(), ...notCompared() };
  for (const key of MEASURES) if (Number.isFinite(measured?.[key])) entry[key] = measured[key];
  review.marks.push(entry);
  return entry;
}

function storedSighting({ recording, side, ping, sample, time, lat, lon }) {
  const { file, fingerprint, stream } = recording;
  return { ...(known(file) ? { file, fingerprint } : { stream }), side, ping, sample, time: isoTime(time), lat, lon };
}

// An entry's own are worked out once, since the whole review is stored at every verdict.
const storedSightings = (entry) => [...(entry.ownStored ??= entry.sightings.map(storedSighting)), ...entry.elsewhere];

function storedObject(entry) {
  return {
    verdict: entry.verdict,
    note: entry.note.trim(),
    missed: entry.missed ?? false,
    mark: numberIn(entry.name, "M") || undefined,
    lat: entry.lat,
    lon: entry.lon,
    measured: isMeasured(entry) ? Object.fromEntries(MEASURES.map((key) => [key, entry[key] ?? undefined])) : undefined,
    sightings: storedSightings(entry),
  };
}

function reviewDocument() {
  const objects = entries().filter(isReviewed).map(storedObject);
  const { foreign, exported } = review;
  return { format: "auvdetect-review", version: 1, model: DATA.model, exported, objects: [...objects, ...foreign] };
}

// Throws a message for the operator, before anything has changed.
function checkedReview(text) {
  let parsed;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw new Error(text.includes("auvdetect-review") ? "the review is cut off or damaged; copy it again" : "it is not a review file");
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
