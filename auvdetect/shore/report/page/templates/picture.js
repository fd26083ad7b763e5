// Pictures of one object, turned as the waterfall shows them: port shadows fall to the left.

const NEAR_M = 3;
const LEAST_FAR_M = 6;
// Enlarged further, a picture shows only its own grain; a large screen is better spent on what lies around.
const MAX_PIXELS_PER_M = 56;

// How far past the object a picture must reach to hold its shadow, with seabed beyond to show that it ends.
function farM(seen) {
  const altitude = altitudeAt(seen.recording, seen.ping);
  if (!seen.height_m || altitude <= seen.height_m) return LEAST_FAR_M;
  const shadow = (seen.height_m * Math.hypot(seen.ground_range_m ?? 0, altitude)) / (altitude - seen.height_m);
  return clamp(1.3 * shadow + 2.5, LEAST_FAR_M, 40);
}

// A thumbnail, which the chip fills.
async function paintThumbnail(canvas, seen, size) {
  if (!seen.chip) return paintObject(canvas, seen, size, size, { zoom: 1.6, plain: true });
  const picture = await chipPicture(seen.chip);
  const context = freshContext(canvas, size, size);
  const scale = size / Math.min(picture.width, picture.height);
  context.translate(size / 2, size / 2);
  context.scale(outward(seen.side) * scale, scale);
  context.drawImage(picture, -picture.width / 2, -picture.height / 2);
}

// The picture to decide on. It comes from the waterfall, which holds the whole shadow. The chip is laid over that
// where it is sharper, and stands alone where there is no waterfall.
async function paintObject(canvas, seen, across, down, { zoom = 1, plain = false } = {}) {
  const request = (canvas.request = {});
  const { chip, recording } = seen;
  const tile = tileOf(recording, seen.ping);
  const cells = chip && (await chipPicture(chip));
  const chipM = chip ? [cells.width * chip.cell_m, cells.height * chip.cell_m] : [];
  const [near, far] = tile || !chip ? [NEAR_M, farM(seen)] : [chip.near_m, chipM[0] - chip.near_m];
  const along = tile || !chip ? (seen.length_m ?? 0) + 2 : chipM[1];
  const scale = zoom * Math.min(across / (near + far), down / along, tile ? MAX_PIXELS_PER_M : Infinity);
  const [x, y] = [across / 2 - (outward(seen.side) * (far - near) * scale) / 2 / Math.max(zoom, 1), down / 2];
  const [ribbonX, ribbonY] = tile ? ribbonPoint(seen) : [];
  const tiles = recording.tiles.filter((other) => Math.abs(other.top_m + other.length_m / 2 - ribbonY) < other.length_m / 2 + y / scale);
  const pictures = await Promise.all(tiles.map(tilePicture));
  if (canvas.request !== request) return;

  const context = freshContext(canvas, across, down);
  if (!tile && !chip) return label(context, "No picture", across / 2, down / 2, "#9aa8b8", "center");
  context.imageSmoothingQuality = "high";
  tiles.forEach((other, index) => paintTile(context, other, pictures[index], x - ribbonX * scale, y + (other.top_m - ribbonY) * scale, scale));
  const own = pictures[tiles.indexOf(tile)];
  const tileCellM = own && Math.max((2 * (tile.range_m - tile.start_m)) / own.width, own.height < tile.pings ? tile.length_m / own.height : 0);
  if (chip && (!own || tileCellM > 1.4 * chip.cell_m)) {
    context.save();
    context.translate(x, y);
    context.scale(outward(seen.side) * scale, scale);
    context.drawImage(cells, -chip.near_m, -chipM[1] / 2, ...chipM);
    context.restore();
  }
  if (plain) return;
  bracket(context, x, y, clamp((0.5 * (seen.length_m ?? 1) + 0.45) * scale, 10, 0.42 * down));
  scaleBar(context, 10, down - 10, scale, across / 4);
}

// Four corners, which point the object out and hide neither it nor its shadow.
function bracket(context, x, y, half) {
  context.beginPath();
  for (const [dx, dy] of [[1, 1], [1, -1], [-1, 1], [-1, -1]]) {
    context.moveTo(x + 0.7 * half * dx, y + half * dy);
    context.lineTo(x + half * dx, y + half * dy);
    context.lineTo(x + half * dx, y + 0.7 * half * dy);
  }
  strokeWithHalo(context, "#6cb8f0", 2);
}
