// A review file brought into the verdicts held.

const sourceOf = (stored) => stored.file ?? stored.stream;
const sourcesIn = (objects) => [...new Set(objects.flatMap((item) => item.sightings.map(sourceOf)))];

// In a report of logs, one sighting that was found in them shows that the journal is of this dive. A restart gives
// a new stream and may give a new clock, so the rest are looked for by position.
function placeStreamsInLogs(objects) {
  const all = objects.flatMap((item) => item.seen).filter((seen) => !known(seen.file) && seen.stream !== MODEM_STREAM);
  if (!all.some((seen) => known(seen.recording?.file))) return;
  for (const seen of all) if (!seen.recording) Object.assign(seen, abeamInLogs(seen));
}

// In a journal's report, the objects that match show which stream each log recorded, and so place the others.
function placeLogsInStreams(objects, matched) {
  const streams = new Map();
  for (const [item, entry] of matched) {
    for (const seen of item.seen) {
      const own = entry.sightings.find((other) => !known(other.recording.file) && separationM(seen, other) <= SAME_OBJECT_M);
      if (own && known(seen.file)) streams.set(seen.fingerprint ?? seen.file, own.recording);
    }
  }
  for (const seen of objects.flatMap((item) => item.seen)) seen.recording ??= streams.get(seen.fingerprint ?? seen.file);
  return streams.size > 0;
}

// Where each of a review's objects belongs, and the entry that it is. Nothing is changed yet.
function placeObjects(stored, sameModel = false) {
  const objects = stored.map((item) => ({ ...item, seen: item.sightings.map(located), stored: item }));
  placeStreamsInLogs(objects);
  const matched = pairUp(objects, sameModel);
  return { objects, matched: placeLogsInStreams(objects, matched) ? pairUp(objects, sameModel) : matched };
}

const placeReview = (parsed) => ({ ...placeObjects(parsed.objects, parsed.model === DATA.model), exported: parsed.exported });

// Throws if the review is of another mission. A stream's name alone is no proof, as every dive may use it.
// The exported ids count too, as they may be all that a review holds.
function checkSameMission(parsed) {
  const { objects, matched } = placeObjects([...parsed.objects, ...parsed.exported]);
  if (!objects.length || matched.size || objects.some((item) => item.seen.some((seen) => known(seen.recording?.file)))) return;
  const names = sourcesIn(objects);
  const namesakes = names.filter((name) => DATA.recordings.some((recording) => sourceOf(recording) === name));
  const cause = namesakes.length
    ? `its ${someOf(namesakes)} is another recording than the one of that name here`
    : `it was made for ${someOf(names)}, and none of its objects lies in this report's recordings`;
  throw new Error(`it is the review of another mission: ${cause}`);
}

// Where both have a verdict or a note, the review's wins, and `replaced` says what went. Nothing in it is dropped.
function mergeReview({ objects, matched, exported }) {
  const identity = (stored) => JSON.stringify(["fingerprint", "file", "stream", "side", "ping", "sample"].map((key) => stored[key]));
  const foreign = new Map(review.foreign.map((item) => [identity(item.sightings[0]), item]));
  const tally = { applied: 0, replaced: [], foreign: [] };
  for (const item of objects) {
    const here = item.seen.filter((seen) => seen.recording).map(({ recording, side, ping, sample, time, lat, lon }) => (
      { ...sightingAt(recording, side, ping, sample), ...(known(time) && { time }), ...(known(lat) && known(lon) && { lat, lon }) }
    ));
    const entry = matched.get(item) ?? (here.length ? addMark(here, { ...item, missed: item.missed ?? false }) : null);
    if (!entry) {
      foreign.set(identity(item.sightings[0]), item.stored);
      tally.foreign.push(item.stored);
      continue;
    }
    if (!matched.has(item) && isPlaced(item)) Object.assign(entry, { lat: item.lat, lon: item.lon });
    for (const key of ["verdict", "note"]) {
      if (entry[key] && item[key] && entry[key].trim() !== item[key]) tally.replaced.push({ entry, key, old: entry[key] });
      entry[key] = item[key] || entry[key];
    }
    const away = item.seen.filter((seen) => !seen.recording && !entry.sightings.some((own) => separationM(seen, own) <= SAME_OBJECT_M));
    const all = [...entry.elsewhere, ...away.map((seen) => seen.stored)];
    entry.elsewhere = [...new Map(all.map((stored) => [identity(stored), stored])).values()];
    tally.applied++;
  }
  review.foreign = [...foreign.values()];
  tally.clashes = mergeExported(exported);
  applyExportedIds();
  return tally;
}

// For objects of this same review whose own contacts are gone. Where one is now a contact that has been reviewed too,
// nothing is dropped: the graver verdict holds, and the note keeps the other verdict and both notes.
function passOn(stored) {
  const placed = placeReview({ objects: stored, exported: [], model: DATA.model });
  for (const [item, entry] of placed.matched) {
    const [graver, other] = Object.keys(VERDICTS).filter((verdict) => verdict === item.verdict || verdict === entry.verdict);
    const notes = [entry.note.trim(), item.note, other && `Judged ${verdictWords(other)} as well, before two contacts merged.`];
    Object.assign(item, { verdict: graver ?? null, note: [...new Set(notes.filter(Boolean))].join("\n") });
  }
  const tally = mergeReview(placed);
  return { ...tally, replaced: tally.replaced.filter(({ key }) => key === "verdict") };
}

function replaceReview(parsed) {
  Object.assign(review, { marks: [], foreign: [] });
  for (const contact of review.contacts) Object.assign(contact, unreviewed());
  mergeReview(placeReview(parsed));
}

// What the operator should know of a merge, beyond how many objects it brought.
function remarksOn({ replaced, foreign, clashes }) {
  const shown = (key, value) => (key === "verdict" ? VERDICTS[value] : `“${value}”`);
  return [
    ...replaced.map(({ entry, key, old }) => `${titleOf(entry)}: your ${key} ${shown(key, old)} is now ${shown(key, entry[key])}.`),
    replaced.length && "Undo brings yours back.",
    foreign.length && `Not in this report, but kept for the next save: ${plural(foreign.length, "object")} of ${someOf(sourcesIn(foreign))}.`,
    clashes.length && `The file's author exported ${someOf(clashes)} for other objects than you did. Here yours hold; tell whoever has that list.`,
  ].filter(Boolean);
}
