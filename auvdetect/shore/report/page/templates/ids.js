// An id that has left the page stays with its object, and no other object gets it: a diver may hold it on paper.

const numberIn = (name, prefix) => (name.startsWith(prefix) && Number(name.slice(prefix.length))) || 0;

const namesInUse = () => [...entries().map((entry) => entry.name), ...(DATA.changes ?? []).map((item) => `${item.id}`)];

function unusedName(prefix) {
  const names = [...namesInUse(), ...review.exported.map((item) => item.id)];
  return `${prefix}${names.reduce((last, name) => Math.max(last, numberIn(name, prefix)), 0) + 1}`;
}

function recordExported(sent) {
  const taken = new Set(review.exported.map((item) => item.id));
  const added = sent.filter((entry) => !taken.has(entry.name));
  review.exported = [...review.exported, ...added.map((entry) => ({ id: entry.name, sightings: storedSightings(entry) }))];
  return added.length;
}

// Id to entry, for those of these exported ids whose object is in this report.
function ownersOf(exported) {
  const pairs = exported.length ? placeObjects(exported).matched : [];
  return new Map([...pairs].map(([item, entry]) => [item.id, entry]));
}

// Adds another review's exported ids, and gives those that it used for other objects than this one did.
function mergeExported(theirs) {
  const held = new Map(review.exported.map((item) => [item.id, JSON.stringify(item.sightings)]));
  const [ours, others] = [ownersOf(review.exported), ownersOf(theirs)];
  const isSame = ({ id, sightings }) => held.get(id) === JSON.stringify(sightings) || (ours.has(id) && ours.get(id) === others.get(id));
  review.exported = [...review.exported, ...theirs.filter(({ id }) => !held.has(id))];
  return theirs.filter((item) => held.has(item.id) && !isSame(item)).map((item) => item.id);
}

// Another model, threshold or set of files numbers the contacts anew. The exported ids overrule its numbers.
function applyExportedIds() {
  const names = new Map([...ownersOf(review.exported)].map(([id, entry]) => [entry, id]));
  const taken = new Set(review.exported.map((item) => item.id));
  for (const entry of entries()) {
    if (names.has(entry)) entry.name = names.get(entry);
    else if (taken.has(entry.name)) entry.name = unusedName(entry.isMark ? "M" : "");
  }
}
