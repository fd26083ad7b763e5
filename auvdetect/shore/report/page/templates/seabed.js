// The seabed on the map: coverage, the mosaic, Pd and the task area. World points are metres of a Mercator
// projection about the mission's own centre, so that north is up and the antimeridian is no edge.

const stretch = (lat) => Math.asinh(Math.tan(clamp(lat, -89.99, 89.99) * RADIANS));

// The first centre stays, so that the view keeps its place as the data grows.
const MAP_CENTRE = DATA.map?.centre;

function project(lon, lat) {
  const [lon0, lat0] = MAP_CENTRE;
  return [wrap(lon - lon0) * RADIANS * EARTH_M, (stretch(lat0) - stretch(lat)) * EARTH_M];
}

function unproject(x, y) {
  const [lon0, lat0] = MAP_CENTRE;
  return { lon: wrap(lon0 + x / EARTH_M / RADIANS), lat: Math.atan(Math.sinh(stretch(lat0) - y / EARTH_M)) / RADIANS };
}

function boundsOf(points) {
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const [x, y] of points) {
    [box.left, box.right] = [Math.min(box.left, x), Math.max(box.right, x)];
    [box.top, box.bottom] = [Math.min(box.top, y), Math.max(box.bottom, y)];
  }
  return box;
}

// Both are kept by the part of DATA that they come from, as most of that outlasts an update.
const [shapesMade, overlayPictures] = [new WeakMap(), new WeakMap()];

function shapeOf(corners) {
  if (!shapesMade.has(corners)) {
    const points = corners.map((corner) => project(...corner));
    shapesMade.set(corners, { points, ...boundsOf(points) });
  }
  return shapesMade.get(corners);
}

// It has the promise `decoding`, and then the canvas `ready`.
function overlayPicture(tile, palette) {
  if (!overlayPictures.has(tile)) {
    const picture = { decoding: colouredPicture(tile.picture, palette, palette === PD_COLOURS).then((ready) => (picture.ready = ready)) };
    overlayPictures.set(tile, picture);
  }
  return overlayPictures.get(tile);
}

// Holes turn against their outlines, and so cancel them.
function shapesHold(shapes, x, y) {
  let winding = 0;
  for (const { points, left, right, top, bottom } of shapes) {
    if (x < left || x > right || y < top || y > bottom) continue;
    points.forEach(([ax, ay], index) => {
      const [bx, by] = points.at(index - 1);
      if (ay > y !== by > y && x < ax + ((y - ay) / (by - ay)) * (bx - ax)) winding += ay > y ? 1 : -1;
    });
  }
  return winding !== 0;
}

// `onReady` is called as pictures are decoded, which happens only for those that come into view.
function seabedLayers(onReady) {
  const layerOf = ({ reason, rings }) => ({ reason, shapes: rings.map(shapeOf) });
  const recorded = DATA.map.layers.map(layerOf);
  const layers = [layerOf(DATA.map.never_reached), ...recorded].filter((layer) => layer.shapes.length);
  const [tracks, dropouts, routes] = ["tracks", "dropouts", "routes"].map((key) => DATA.map[key].map(shapeOf));
  const [task, taskGaps] = ["rings", "gaps"].map((key) => (DATA.map.task?.[key] ?? []).map(shapeOf));
  const [pd, mosaic] = [[DATA.map.pd, PD_COLOURS], [DATA.map.mosaic, COPPER]].map(([tiles, palette]) =>
    tiles.map((source) => {
      const [origin, right, below] = shapeOf(source.corners).points;
      const last = [right[0] + below[0] - origin[0], right[1] + below[1] - origin[1]];
      return { origin, right, below, source, palette, box: boundsOf([origin, right, below, last]) };
    }),
  );
  const tint = element("canvas");

  function decoded(tile) {
    const picture = overlayPicture(tile.source, tile.palette);
    if (!picture.ready) tile.awaited ??= picture.decoding.then(onReady);
    return (tile.ready = picture.ready);
  }

  // From a tile's pixels to the points that `place` gives for world points.
  function matrixOf(tile, place) {
    const [[x, y], right, below] = [tile.origin, tile.right, tile.below].map(place);
    const { width, height } = tile.ready;
    return new DOMMatrix([(right[0] - x) / width, (right[1] - y) / width, (below[0] - x) / height, (below[1] - y) / height, x, y]);
  }

  function pdAt(x, y) {
    for (const tile of pd) {
      if (x < tile.box.left || x > tile.box.right || y < tile.box.top || y > tile.box.bottom || !decoded(tile)) continue;
      const point = matrixOf(tile, (same) => same).inverse().transformPoint({ x, y });
      const [column, row] = [point.x, point.y].map(Math.floor);
      const level = column >= 0 && column < tile.ready.width ? tile.ready.levels[row * tile.ready.width + column] : -1;
      if (level >= 0) return level / 100;
    }
    return null;
  }

  function describe(x, y) {
    if (DATA.from_modem) return "The modem does not tell which seabed was searched";
    const reasonsIn = (some) => some.filter((layer) => shapesHold(layer.shapes, x, y)).map((layer) => layer.reason);
    const own = reasonsIn(recorded);
    const why = (own.length ? own : reasonsIn(layers)).filter(known).join(", ");
    const outside = task.length && !shapesHold(task, x, y) ? " (outside the task area)" : "";
    if (!own.includes(null)) return `Not searched: ${why || "outside the swath"}${outside}`;
    const chance = pdAt(x, y);
    return `Searched${known(chance) ? `, Pd ${chance.toFixed(2)}` : ""}${why && `; another pass: ${why}`}${outside}`;
  }

  // `inView` is the box of world points that `toScreen` brings into the canvas.
  function paint(canvas, { width, height }, inView, toScreen, mode, everyGap) {
    const context = freshContext(canvas, width, height);
    const isVisible = (box) => box.right >= inView.left && box.left <= inView.right && box.bottom >= inView.top && box.top <= inView.bottom;
    function trace(target, shapes, closed = false) {
      target.beginPath();
      for (const { points } of shapes.filter(isVisible)) {
        points.forEach((point, index) => target[index ? "lineTo" : "moveTo"](...toScreen(point)));
        if (closed) target.lineTo(...toScreen(points[0]));
      }
    }
    function fill(target, { reason, shapes }) {
      target.fillStyle = reason === null ? SEARCHED_COLOUR : reasonColour(reason);
      trace(target, shapes);
      target.fill();
    }
    function drawTiles(target, tiles, smooth) {
      for (const tile of tiles.filter((other) => isVisible(other.box) && decoded(other))) {
        target.save();
        const { a, b, c, d, e, f } = matrixOf(tile, toScreen);
        // Half a screen pixel over, or a seam shows between tiles.
        const over = 0.5 / Math.hypot(a, b);
        Object.assign(target, { imageSmoothingEnabled: smooth, imageSmoothingQuality: "medium" }).transform(a, b, c, d, e, f);
        target.drawImage(tile.ready, 0, 0, tile.ready.width + over, tile.ready.height + over);
        target.restore();
      }
    }

    // A picture of the seabed is no sign that it was searched. As on the waterfall, all but what was is tinted.
    function drawMosaic() {
      const over = Object.assign(freshContext(tint, width, height), { globalCompositeOperation: "source-over" });
      const searched = layers.filter((layer) => layer.reason === null);
      for (const target of [context, over]) drawTiles(target, mosaic, true);
      for (const layer of layers) fill(over, layer);
      Object.assign(over, { globalCompositeOperation: "source-in", fillStyle: TINT_COLOUR }).fillRect(0, 0, width, height);
      over.globalCompositeOperation = "destination-out";
      for (const layer of searched) fill(over, layer);
      Object.assign(context, { globalAlpha: 0.5 }).drawImage(tint, 0, 0, width, height);
    }

    // Searched comes last, so a colour that still shows is seabed that no pass searched.
    context.globalAlpha = mode === "pd" ? 0.3 : 1;
    if (mode === "mosaic") drawMosaic();
    else for (const layer of layers) fill(context, layer);
    context.globalAlpha = 1;
    if (mode === "pd") drawTiles(context, pd, false);
    context.globalAlpha = 0.45;
    if (everyGap) for (const layer of recorded) if (layer.reason !== null) fill(context, layer);
    Object.assign(context, { globalAlpha: 0.7, strokeStyle: "#cfe3f2", lineWidth: 1 });
    trace(context, tracks);
    context.stroke();
    context.globalAlpha = 1;
    trace(context, routes);
    context.setLineDash([5, 4]);
    Object.assign(context, { strokeStyle: ROUTE_COLOUR, lineWidth: 1.2 }).stroke();
    context.setLineDash([]);
    trace(context, dropouts);
    strokeWithHalo(context, DROPOUT_COLOUR, 4);
    trace(context, taskGaps, true);
    Object.assign(context, { strokeStyle: GAP_COLOUR, lineWidth: 1.2 }).stroke();
    trace(context, task, true);
    strokeWithHalo(context, TASK_COLOUR, 2);
  }

  const shapes = [...layers.flatMap((layer) => layer.shapes), ...tracks, ...routes, ...task];
  const corners = shapes.flatMap((box) => [[box.left, box.top], [box.right, box.bottom]]);
  return { paint, describe, corners, reasons: layers.map((layer) => layer.reason).filter(known) };
}
