// Which stored sighting, or click, is which contact of this report.

const SAME_OBJECT_M = 1;
const SAME_PASS_S = 2;
// The vehicle and a log of the same dive may filter the navigation differently, but not by more than this.
const SAME_DIVE_M = 5;
// A verdict on what a modem told has a sighting in this stream, whose ping is the low bits of the contact's id.
const MODEM_STREAM = "(modem)";
const MODEM_IDS = 2 ** 20;
// Later looks move a contact, by no more than the first of these. One under another id must be within the second.
const [MODEM_SAME_ID_M, MODEM_OTHER_ID_M] = [15, 2];

const isPlaced = (place) => known(place.lat) && known(place.lon);

function recordingOf(stored) {
  const copies = DATA.recordings.filter((recording) => {
    if (!known(stored.file)) return recording.stream === stored.stream;
    if (known(stored.fingerprint)) return recording.fingerprint === stored.fingerprint;
    return recording.file?.toLowerCase() === stored.file.toLowerCase();
  });
  return copies.find((recording) => recording.file === stored.file) ?? copies[0];
}

// The best of these [recording, ping] for a journal's sighting, if it puts that within `limit` of its own position.
function bestPing(seen, candidates, limit) {
  let best = null;
  for (const [recording, ping] of candidates) {
    const there = sightingAt(recording, seen.side, ping, seen.sample);
    const apart = isPlaced(seen) && isPlaced(there) ? distanceM(seen, there) : SAME_DIVE_M;
    const tile = tileOf(recording, ping);
    const exists = seen.sample < tile.samples && ping < tile.first_ping + tile.pings;
    if (exists && apart <= (best?.apart ?? limit)) best = { apart, found: { recording, ping, time: there.time ?? seen.time } };
  }
  return best?.found;
}

const logs = () => DATA.recordings.filter((recording) => recording.poses.length);

// A journal's sighting in the logs of the same dive: at the ping sent at its time or, as the clocks may differ,
// at the ping of its number. Either must put it in the same place.
function inLogs(seen) {
  const spanning = logs().filter(({ times }) => known(seen.time) && seen.time >= times[0] - SAME_PASS_S && seen.time <= times[1] + SAME_PASS_S);
  const timed = spanning.flatMap((log) => pingsAt(log.poses, seen.time).map((ping) => [log, ping]));
  return bestPing(seen, timed, SAME_DIVE_M) ?? bestPing(seen, logs().map((log) => [log, seen.ping]), SAME_OBJECT_M);
}

// The same by its position alone, for a journal that is known to be of this dive: at a ping that had it abeam.
function abeamInLogs(seen) {
  if (!isPlaced(seen)) return undefined;
  const [north, east] = degreeLengths(seen.lat);
  const ahead = ({ lat, lon, heading_deg }) =>
    (seen.lat - lat) * north * Math.cos(heading_deg * RADIANS) + wrap(seen.lon - lon) * east * Math.sin(heading_deg * RADIANS);
  const candidates = logs().flatMap((log) => {
    const near = log.poses.filter((pose) => isPlaced(pose) && Math.abs(pose.lat - seen.lat) * north <= RIBBON.reach_m);
    return near.slice(1).flatMap((b, index) => {
      const [a, before, after] = [near[index], ahead(near[index]), ahead(b)];
      return before * after <= 0 && before !== after ? [[log, Math.round(a.ping + ((b.ping - a.ping) * before) / (before - after))]] : [];
    });
  });
  return bestPing(seen, candidates, 2 * SAME_OBJECT_M);
}

// More than one where the clock went back.
function pingsAt(poses, time) {
  const pings = [];
  for (let index = 1; index < poses.length; index++) {
    const [a, b] = [poses[index - 1], poses[index]];
    if (!known(a.time) || !known(b.time) || time < a.time - 0.01 || time > b.time + 0.01) continue;
    pings.push(Math.round(a.ping + (b.ping - a.ping) * clamp((time - a.time) / (b.time - a.time || 1), 0, 1)));
  }
  return pings;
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
  return seen.recording || known(stored.file) || stored.stream === MODEM_STREAM ? seen : { ...seen, ...inLogs(seen) };
}

// Metres between a stored sighting and one of this report, or Infinity where they cannot be the same.
function separationM(seen, own) {
  if (seen.side !== own.side) return Infinity;
  const timed = known(seen.time) && known(own.time);
  const sameTime = timed && Math.abs(seen.time - own.time) <= SAME_PASS_S;
  if (seen.recording === own.recording) {
    const [pings, samples] = [seen.ping - own.ping, seen.sample - own.sample];
    const tile = tileOf(own.recording, own.ping);
    if (tile) return Math.hypot(ribbonY(own.recording, seen.ping) - ribbonY(own.recording, own.ping), samples * sampleM(tile));
    if (!pings && !samples && (sameTime || !timed)) return 0;
    // At one place and one range of a stream it is one object, whatever the clock did.
    if (Math.abs(samples) <= 16 && isPlaced(seen) && isPlaced(own)) return distanceM(seen, own);
  } else if (seen.recording || (known(seen.file) && known(own.recording.file))) return Infinity;
  // A journal and the logs of the same dive share only time and place.
  return sameTime && isPlaced(seen) && isPlaced(own) ? distanceM(seen, own) : Infinity;
}

// The entries that a modem's sighting may be. One of the same id comes before any other.
function modemCandidates(seen) {
  return entries().flatMap((entry) => {
    const isSameId = entry.id % MODEM_IDS === seen.ping;
    const apart = isPlaced(seen) && isPlaced(entry) ? distanceM(seen, entry) : isPlaced(seen) || isPlaced(entry) ? Infinity : MODEM_SAME_ID_M;
    return apart <= (isSameId ? MODEM_SAME_ID_M : MODEM_OTHER_ID_M) ? [{ entry, apart: isSameId ? 0 : SAME_OBJECT_M + apart }] : [];
  });
}

// Pairs stored objects with entries, one to one and nearest first, so that no verdict spreads to a neighbour.
function pairUp(objects, sameModel) {
  const cells = new Map();
  const keys = (seen, step) => [
    `${seen.recording?.name} ${Math.floor(seen.ping / 128) + step}`,
    ...(known(seen.time) ? [Math.floor(seen.time / SAME_PASS_S) + step] : []),
    ...(known(seen.recording?.stream) && isPlaced(seen) ? [`at ${Math.floor(seen.lat * 5e4) + step}`] : []),
  ];
  for (const entry of entries()) {
    for (const own of entry.sightings) {
      for (const key of keys(own, 0)) (cells.get(key) ?? cells.set(key, []).get(key)).push([entry, own]);
    }
  }
  const pairs = [];
  for (const item of objects) {
    for (const seen of item.seen) {
      if (seen.stream === MODEM_STREAM) {
        pairs.push(...modemCandidates(seen).map((candidate) => ({ item, ...candidate })));
        continue;
      }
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

// The entry that a click on the waterfall may mean, shown or not, and its `look` nearest the click.
// `surely` if the click is on the object itself.
function entryNear(click) {
  let nearest = null;
  for (const entry of entries()) {
    const apart = entry.sightings.map((own) => (own.recording === click.recording ? separationM(click, own) : Infinity));
    const onPass = Math.min(...apart);
    const surely = onPass <= Math.max(1.5, (entry.length_m ?? 0) / 2);
    // Within a pass a click on the shadow is a few metres off. Between passes, so is the navigation.
    const onMap = isPlaced(click) && isPlaced(entry) ? distanceM(click, entry) : Infinity;
    const maybe = isListed(entry, DATA.threshold) && (onPass <= 3 || (onPass > 20 && onMap <= clamp(1.5 * (entry.position_error_m ?? 0), 3, 10)));
    const found = { entry, surely, look: apart.indexOf(onPass), apart: Math.min(onPass, onMap) };
    if ((surely || maybe) && (!nearest || (surely === nearest.surely ? found.apart < nearest.apart : surely))) nearest = found;
  }
  return nearest;
}
