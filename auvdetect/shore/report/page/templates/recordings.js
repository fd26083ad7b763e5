// Where a ping and sample lie: in a tile of the waterfall, and on the seabed.

const tileOf = (recording, ping) => recording.tiles[floorIndex(recording.tiles, ping, (tile) => tile.first_ping)];
const sampleM = (tile) => (tile.range_m - tile.start_m) / tile.samples;
const slantM = (tile, sample) => tile.start_m + (sample + 0.5) * sampleM(tile);
const outward = (side) => (side === "port" ? -1 : 1);

// A sighting made by hand. Its position is interpolated between the recording's poses, where it has any.
// There is a pose on each side of a dropout, so none is interpolated across one.
function sightingAt(recording, side, ping, sample) {
  const sighting = { recording, side, ping, sample, time: null, lat: null, lon: null };
  if (recording.columns) Object.assign(sighting, { x: recording.columns[side][0] + recording.columns[side][1] * sample, y: ping });
  const index = floorIndex(recording.poses, ping, (pose) => pose.ping);
  const a = recording.poses[index];
  if (!a || ping < a.ping) return sighting;
  const b = recording.poses[index + 1] ?? a;
  const share = b.ping > a.ping ? (ping - a.ping) / (b.ping - a.ping) : 0;
  const between = (key, turn = (step) => step) =>
    known(a[key]) && known(b[key]) ? a[key] + share * turn(b[key] - a[key]) : null;
  const [lat, lon, heading] = [between("lat"), between("lon", wrap), between("heading_deg", wrap)];
  sighting.time = between("time");
  const altitude = between("altitude_m");
  if (!known(altitude)) return sighting;
  const ground = Math.sqrt(Math.max(slantM(tileOf(recording, ping), sample) ** 2 - altitude ** 2, 0));
  sighting.ground_range_m = ground;
  if (![lat, lon, heading].every(known)) return sighting;
  const [north, east] = degreeLengths(lat);
  const bearing = (heading + 90 * outward(side)) * RADIANS;
  sighting.lat = +(lat + (ground * Math.cos(bearing)) / north).toFixed(7);
  sighting.lon = +wrap(lon + (ground * Math.sin(bearing)) / east).toFixed(7);
  Object.assign(sighting, { position_error_m: a.position_error_m, depth_m: a.water_depth_m });
  return sighting;
}

// The height above the seabed at a ping, to turn ground range into the waterfall's slant range.
function altitudeAt(recording, ping) {
  const poses = (recording.sounded ??= recording.poses.filter((pose) => known(pose.altitude_m)));
  const index = floorIndex(poses, ping, (pose) => pose.ping);
  const [a, b = a] = poses.slice(index, index + 2);
  if (!a) return 0;
  return a.altitude_m + (b.altitude_m - a.altitude_m) * clamp((ping - a.ping) / (b.ping - a.ping || 1), 0, 1);
}

// Why a sighting's place was not searched on its own pass; null if it was.
function reasonAt({ recording, side, ping, sample }) {
  const [slant, altitude] = [slantM(tileOf(recording, ping), sample), altitudeAt(recording, ping + 0.5)];
  if (slant < altitude) return "nadir";
  const ground = Math.sqrt(slant ** 2 - altitude ** 2);
  const bands = recording.bands.filter((band) => band.side === side && ping >= band.first_ping && ping < band.first_ping + band.pings);
  const band = bands.find(({ near_m, far_m }) => ground >= (near_m ?? 0) && ground <= (far_m || Infinity));
  return band ? band.reason : "outside the swath";
}

// The ribbon is every recording's waterfall end to end, in metres: slant range across, and track down.
const RIBBON = { tiles: [], reach_m: 1, length_m: 0, break_m: 0 };

// A tile that starts a recording has its name as a heading, and one after a dropout says what was lost.
function layOutRibbon() {
  Object.assign(RIBBON, { tiles: DATA.recordings.flatMap((recording) => recording.tiles), length_m: 0 });
  RIBBON.reach_m = RIBBON.tiles.reduce((reach, tile) => Math.max(reach, tile.range_m), 1);
  RIBBON.break_m = RIBBON.reach_m / 8;
  for (const recording of DATA.recordings) {
    recording.tiles.forEach((tile, index) => {
      const last = recording.tiles[index - 1];
      const missing = last ? tile.first_ping - last.first_ping - last.pings : 0;
      tile.lost = recording.dropouts[tile.first_ping] ?? (missing ? plural(missing, "ping") : null);
      tile.heading = !last ? recording.name : tile.lost && `${tile.lost} lost`;
      if (tile.heading) RIBBON.length_m += RIBBON.break_m;
      Object.assign(tile, { recording, top_m: RIBBON.length_m, length_m: tile.pings * tile.spacing_m });
      RIBBON.length_m += tile.length_m;
    });
  }
}

function ribbonY(recording, ping) {
  const tile = tileOf(recording, ping);
  return tile.top_m + clamp(ping - tile.first_ping, 0, tile.pings) * tile.spacing_m;
}

// NaN for a sighting in a journal's stream, which has no waterfall.
function ribbonPoint({ recording, side, ping, sample }) {
  if (!recording.tiles.length) return [NaN, NaN];
  return [outward(side) * slantM(tileOf(recording, ping), sample), ribbonY(recording, ping + 0.5)];
}

function sightingOnRibbon(x, y) {
  const tile = RIBBON.tiles[floorIndex(RIBBON.tiles, y, (other) => other.top_m)];
  const row = Math.floor((y - tile.top_m) / tile.spacing_m);
  const sample = Math.floor((Math.abs(x) - tile.start_m) / sampleM(tile));
  if (row < 0 || row >= tile.pings || sample < 0 || sample >= tile.samples) return null;
  return sightingAt(tile.recording, x < 0 ? "port" : "starboard", tile.first_ping + row, sample);
}

function paintTile(context, tile, picture, nadir, top, scale) {
  const [half, width] = [picture.width / 2, (tile.range_m - tile.start_m) * scale];
  // Whole pixels, or a seam shows between tiles.
  const y = Math.round(top);
  const height = Math.round(top + tile.length_m * scale) - y;
  context.drawImage(picture, 0, 0, half, picture.height, nadir - tile.range_m * scale, y, width, height);
  context.drawImage(picture, half, 0, half, picture.height, nadir + tile.start_m * scale, y, width, height);
}
