// The verdicts: how they are held, written as a review file, and matched back to contacts.
// The format is that of auvdetect/review.py.

const SAME_OBJECT_M = 1;
const SAME_PASS_S = 2;

const review = {
  // The detector's contacts by falling score; the operator's own marks; objects of recordings that are not here.
  contacts: DATA.contacts.map((contact) => ({ ...contact, name: `${contact.id}`, verdict: null, note: "", elsewhere: [] })),
  marks: [],
  foreign: [],
};

const entries = () => [...review.marks, ...review.contacts];
const isConfirmed = (entry) => entry.verdict === "mine-like" || entry.verdict === "other-object";

// A mark keeps the number that it was saved with, if that is free: a diver may have been given it.
function addMark(sightings, missed = true, wanted = null) {
  const { lat, lon, position_error_m } = sightings[0];
  const used = review.marks.map((mark) => mark.number);
  const number = Number.isSafeInteger(wanted) && wanted > 0 && !used.includes(wanted) ? wanted : Math.max(0, ...used) + 1;
  const mark = { isMark: true, number, name: `M${number}`, missed, lat, lon, position_error_m, sightings };
  review.marks.push(Object.assign(mark, { verdict: null, note: "", elsewhere: [] }));
  return mark;
}

function storedSighting({ recording, side, ping, sample, time, lat, lon }) {
  const { file, fingerprint, stream } = recording;
  return { ...(known(file) ? { file, fingerprint } : { stream }), side, ping, sample, time: isoTime(time), lat, lon };
}

function reviewDocument() {
  const objects = entries()
    .filter((entry) => entry.verdict || entry.note)
    .map((entry) => ({
      verdict: entry.verdict,
      note: entry.note,
      missed: entry.missed ?? false,
      mark: entry.number,
      lat: entry.lat,
      lon: entry.lon,
      sightings: [...entry.sightings.map(storedSighting), ...entry.elsewhere],
    }));
  return { format: "auvdetect-review", version: 1, model: DATA.model, objects: [...objects, ...review.foreign] };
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
  parsed.objects.forEach((item, index) => {
    const sound =
      Array.isArray(item?.sightings) && item.sightings.length && item.sightings.every(isSighting) &&
      (!known(item.verdict) || Object.hasOwn(VERDICTS, (item.verdict = spelt(item.verdict)))) &&
      isText(item.note) && isPlace(item) && [undefined, true, false].includes(item.missed);
    if (!sound) throw new Error(`object ${index + 1} is damaged`);
  });
  return parsed;
}

function recordingOf(stored) {
  const copies = DATA.recordings.filter((recording) => {
    if (!known(stored.file)) return recording.stream === stored.stream;
    if (known(stored.fingerprint)) return recording.fingerprint === stored.fingerprint;
    return recording.file?.toLowerCase() === stored.file.toLowerCase();
  });
  return copies.find((recording) => recording.file === stored.file) ?? copies[0];
}

// A stored sighting, with its recording if that is in this report.
function located(stored) {
  const time = known(stored.time) ? Date.parse(stored.time) / 1000 : null;
  const seen = { lat: null, lon: null, ...stored, time, recording: recordingOf(stored), stored };
  const tile = seen.recording && tileOf(seen.recording, seen.ping);
  const outside = tile && (seen.ping < tile.first_ping || seen.ping >= tile.first_ping + tile.pings);
  // A stream's name may be used again on another dive, whose contacts are not these.
  const [first, last] = seen.recording?.times ?? [];
  const otherDive = !known(stored.file) && known(time) && (time < first - 600 || time > last + 600);
  if (outside || otherDive) seen.recording = undefined;
  return seen;
}

// Metres between a stored sighting and one of this report, or Infinity where they cannot be the same.
function separationM(seen, own) {
  if (seen.side !== own.side) return Infinity;
  const timed = known(seen.time) && known(own.time);
  const sameTime = timed && Math.abs(seen.time - own.time) <= SAME_PASS_S;
  const placed = [seen.lat, seen.lon, own.lat, own.lon].every(known);
  if (seen.recording === own.recording) {
    const [pings, samples] = [seen.ping - own.ping, seen.sample - own.sample];
    const tile = tileOf(own.recording, own.ping);
    if (tile) return Math.hypot(pings * tile.spacing_m, samples * sampleM(tile));
    if (!pings && !samples && (sameTime || !timed)) return 0;
  } else if (seen.recording || (known(seen.file) && known(own.recording.file))) return Infinity;
  // A journal and the logs of the same dive share only time and place.
  return sameTime && placed ? distanceM(seen, own) : Infinity;
}

// Pairs stored objects with entries, one to one and nearest first, so that no verdict spreads to a neighbour.
function pairUp(objects, sameModel) {
  const cells = new Map();
  const keys = (seen, step) => [
    `${seen.recording?.name} ${Math.floor(seen.ping / 128) + step}`,
    ...(known(seen.time) ? [Math.floor(seen.time / SAME_PASS_S) + step] : []),
  ];
  for (const entry of entries()) {
    for (const own of entry.sightings) {
      for (const key of keys(own, 0)) (cells.get(key) ?? cells.set(key, []).get(key)).push([entry, own]);
    }
  }
  const pairs = [];
  for (const item of objects) {
    for (const seen of item.seen) {
      for (const [entry, own] of [-1, 0, 1].flatMap((step) => keys(seen, step)).flatMap((key) => cells.get(key) ?? [])) {
        // What this model missed stays a mark; another model may have found it.
        if (sameModel && Boolean(item.missed) !== Boolean(entry.missed)) continue;
        const apart = separationM(seen, own);
        if (apart <= SAME_OBJECT_M) pairs.push({ item, entry, apart });
      }
    }
  }
  const [matched, taken] = [new Map(), new Set()];
  for (const { item, entry } of pairs.sort((a, b) => a.apart - b.apart)) {
    if (matched.has(item) || taken.has(entry)) continue;
    matched.set(item, entry);
    taken.add(entry);
  }
  return matched;
}

// Adds a checked review to the verdicts held; where both have one, the review's wins. Nothing in it is dropped.
function mergeReview(parsed) {
  const objects = parsed.objects.map((item) => ({ ...item, seen: item.sightings.map(located), stored: item }));
  const matched = pairUp(objects, parsed.model === DATA.model);
  const identity = (stored) => JSON.stringify(["fingerprint", "file", "stream", "side", "ping", "sample"].map((key) => stored[key]));
  const foreign = new Map(review.foreign.map((item) => [identity(item.sightings[0]), item]));
  const tally = { applied: 0, changed: 0, foreign: 0 };
  for (const item of objects) {
    const here = item.seen.filter((seen) => seen.recording).map(({ recording, side, ping, sample, time, lat, lon }) => (
      { ...sightingAt(recording, side, ping, sample), ...(known(time) && { time }), ...(known(lat) && known(lon) && { lat, lon }) }
    ));
    const entry = matched.get(item) ?? (here.length ? addMark(here, item.missed ?? false, item.mark) : null);
    if (!entry) {
      foreign.set(identity(item.sightings[0]), item.stored);
      tally.foreign++;
      continue;
    }
    if (entry.verdict && item.verdict && entry.verdict !== item.verdict) tally.changed++;
    entry.verdict = item.verdict ?? entry.verdict;
    if (item.note && !entry.note.includes(item.note)) {
      entry.note = item.note.includes(entry.note) ? item.note : `${entry.note}; ${item.note}`;
    }
    const away = item.seen.filter((seen) => !seen.recording && !entry.sightings.some((own) => separationM(seen, own) <= SAME_OBJECT_M));
    const all = [...entry.elsewhere, ...away.map((seen) => seen.stored)];
    entry.elsewhere = [...new Map(all.map((stored) => [identity(stored), stored])).values()];
    tally.applied++;
  }
  review.foreign = [...foreign.values()];
  return tally;
}

function replaceReview(parsed) {
  Object.assign(review, { marks: [], foreign: [] });
  for (const contact of review.contacts) Object.assign(contact, { verdict: null, note: "", elsewhere: [] });
  mergeReview(parsed);
}

// Gives a function that brings the verdicts back to what they are now.
function checkpoint() {
  const [marks, foreign] = [[...review.marks], review.foreign];
  const states = entries().map((entry) => [entry, { verdict: entry.verdict, note: entry.note, elsewhere: entry.elsewhere }]);
  return () => {
    Object.assign(review, { marks, foreign });
    for (const [entry, state] of states) Object.assign(entry, state);
  };
}
