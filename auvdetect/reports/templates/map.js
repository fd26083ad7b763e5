// The map: Mercator about the mission's own centre, so that north is up and the antimeridian is no edge.

const SEARCHED_COLOUR = "#24506b";
const REASON_COLOURS = {
  nadir: "#8d7a45",
  turn: "#6d5a96",
  "lost pings": "#e0702f",
  "lost bottom": "#d9b93c",
  "dense clutter": "#b95f90",
  "large shadow": "#a9b2bd",
  "side missing": "#7fa84a",
};
const reasonColour = (reason) => (Object.hasOwn(REASON_COLOURS, reason) ? REASON_COLOURS[reason] : "#c8553d");

function mapView(app) {
  const canvas = $("map");
  const [lon0, lat0] = DATA.map.centre;
  const stretch = (lat) => Math.asinh(Math.tan(clamp(lat, -89.99, 89.99) * RADIANS));
  const project = (lon, lat) => [wrap(lon - lon0) * RADIANS * EARTH_M, (stretch(lat0) - stretch(lat)) * EARTH_M];
  const unproject = (x, y) => ({
    lon: wrap(lon0 + x / EARTH_M / RADIANS),
    lat: Math.atan(Math.sinh(stretch(lat0) - y / EARTH_M)) / RADIANS,
  });

  function boundsOf(points) {
    const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    for (const [x, y] of points) {
      [box.left, box.right] = [Math.min(box.left, x), Math.max(box.right, x)];
      [box.top, box.bottom] = [Math.min(box.top, y), Math.max(box.bottom, y)];
    }
    return box;
  }
  function shapeOf(corners) {
    const points = corners.map((corner) => project(...corner));
    return { points, ...boundsOf(points) };
  }
  const layers = DATA.map.layers.map(({ reason, rings }) => ({ reason, shapes: rings.map(shapeOf) }));
  const gaps = layers.filter((layer) => layer.reason !== null);
  const tracks = DATA.map.tracks.map(shapeOf);
  const whole = boundsOf([
    ...[...layers.flatMap((layer) => layer.shapes), ...tracks].flatMap((box) => [[box.left, box.top], [box.right, box.bottom]]),
    ...DATA.contacts.filter((contact) => known(contact.lat)).map((contact) => project(contact.lon, contact.lat)),
  ]);

  let view = null;
  let fitted = true;
  const seabed = { canvas: element("canvas"), view: null, timer: null };
  const toScreen = ([x, y]) => [(x - view.x) * view.scale + view.width / 2, (y - view.y) * view.scale + view.height / 2];
  const toWorld = (x, y) => [(x - view.width / 2) / view.scale + view.x, (y - view.height / 2) / view.scale + view.y];
  const pixelsPerM = () => (view.scale * EARTH_M * RADIANS) / degreeLengths(unproject(view.x, view.y).lat)[1];
  const screenOf = (entry) => toScreen((entry.mapPoint ??= project(entry.lon, entry.lat)));

  function fittedView() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const scale = 0.88 * Math.min(width / (whole.right - whole.left + 10), height / (whole.bottom - whole.top + 10));
    return { x: (whole.left + whole.right) / 2, y: (whole.top + whole.bottom) / 2, scale: Math.max(scale, 1e-6), width, height };
  }

  function move(changes) {
    view = { ...view, ...changes };
    fitted = false;
    redraw();
  }

  function zoom(factor, x = view.width / 2, y = view.height / 2) {
    const scale = clamp(view.scale * factor, fittedView().scale / 4, 60);
    const [worldX, worldY] = toWorld(x, y);
    move({ scale, x: worldX - (x - view.width / 2) / scale, y: worldY - (y - view.height / 2) / scale });
  }

  function paintSeabed() {
    const context = freshContext(seabed.canvas, view.width, view.height);
    const [[left, top], [right, bottom]] = [toWorld(0, 0), toWorld(view.width, view.height)];
    function trace(shapes) {
      context.beginPath();
      for (const shape of shapes) {
        if (shape.right < left || shape.left > right || shape.bottom < top || shape.top > bottom) continue;
        shape.points.forEach((point, index) => context[index ? "lineTo" : "moveTo"](...toScreen(point)));
      }
    }
    function fill({ reason, shapes }) {
      context.fillStyle = reason === null ? SEARCHED_COLOUR : reasonColour(reason);
      trace(shapes);
      context.fill();
    }
    // Searched comes last, so a colour that still shows is seabed that no pass searched.
    layers.forEach(fill);
    context.globalAlpha = 0.45;
    if ($("map-gaps").checked) gaps.forEach(fill);
    Object.assign(context, { globalAlpha: 0.7, strokeStyle: "#cfe3f2", lineWidth: 1 });
    trace(tracks);
    context.stroke();
    context.globalAlpha = 1;
    seabed.view = view;
  }

  function draw() {
    const context = freshContext(canvas);
    if (!seabed.view) paintSeabed();
    clearTimeout(seabed.timer);
    // While the view moves, the last picture of the seabed is stretched; it is painted again at rest.
    if (seabed.view !== view) seabed.timer = setTimeout(repaint, 120);
    const [old, ratio] = [seabed.view, view.scale / seabed.view.scale];
    const [x, y] = toScreen([old.x, old.y]);
    context.drawImage(seabed.canvas, x - (ratio * old.width) / 2, y - (ratio * old.height) / 2, ratio * old.width, ratio * old.height);

    const inView = app.shown.filter((entry) => known(entry.lat) && isInside(screenOf(entry), 0));
    const radius = inView.length > 400 ? 2 : inView.length > 60 ? 3 : 4;
    for (const entry of [...inView.filter((entry) => !isConfirmed(entry)), ...inView.filter(isConfirmed)]) {
      traceMark(context, entry.verdict, ...screenOf(entry), isConfirmed(entry) ? 4 : radius);
      Object.assign(context, { fillStyle: toneOf(entry), strokeStyle: entry.verdict === "false-alarm" ? "#b4bfcb" : "#000", lineWidth: 1.2 });
      context.fill();
      if (entry.verdict || radius > 2) context.stroke();
    }
    if (known(app.chosen?.lat)) drawChosen(context, app.chosen);
    scaleBar(context, 12, view.height - 10, pixelsPerM(), 120);
    label(context, "N ↑", view.width - 10, 18, "#fff", "right");
  }

  function drawChosen(context, entry) {
    const [x, y] = screenOf(entry);
    context.beginPath();
    context.arc(x, y, (entry.position_error_m ?? 0) * pixelsPerM(), 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: "#ffffff30" }).fill();
    context.beginPath();
    context.arc(x, y, 10, 0, 2 * Math.PI);
    strokeWithHalo(context, "#fff", 2);
    label(context, entry.name, x + 15, y + 4);
  }

  const isInside = ([x, y], margin) => x >= margin && y >= margin && x <= view.width - margin && y <= view.height - margin;
  const redraw = oncePerFrame(draw);
  function repaint() {
    seabed.view = null;
    redraw();
  }

  function holds({ points, left, right, top, bottom }, x, y) {
    if (x < left || x > right || y < top || y > bottom) return false;
    return points.reduce((inside, [ax, ay], index) => {
      const [bx, by] = points.at(index - 1);
      return inside !== (ay > y !== by > y && x < ax + ((y - ay) / (by - ay)) * (bx - ax));
    }, false);
  }

  function describe(x, y) {
    const reasons = layers.filter((layer) => layer.shapes.some((shape) => holds(shape, x, y))).map((layer) => layer.reason);
    const why = reasons.filter(known).join(", ");
    if (reasons.includes(null)) return why ? `Searched; another pass: ${why}` : "Searched";
    return `Not searched: ${why || "outside the swath"}`;
  }

  onDragOrClick(
    canvas,
    (dx, dy) => move({ x: view.x - dx / view.scale, y: view.y - dy / view.scale }),
    (event) => app.chooseNearest(event, 14, (entry) => (known(entry.lat) ? [screenOf(entry)] : []), "map"),
  );
  canvas.addEventListener("pointermove", (event) => {
    const point = toWorld(event.offsetX, event.offsetY);
    $("map-readout").textContent = `${describe(...point)} · ${decimalDegrees(unproject(...point))}`;
  });
  canvas.addEventListener("pointerleave", () => ($("map-readout").textContent = ""));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(wheelFactor(event), event.offsetX, event.offsetY);
  }, { passive: false });
  $("map-in").onclick = () => zoom(2);
  $("map-out").onclick = () => zoom(0.5);
  $("map-gaps").onchange = repaint;
  $("map-fit").onclick = () => {
    [view, fitted] = [fittedView(), true];
    repaint();
  };
  const key = (colour, text) => {
    const swatch = element("i");
    swatch.style.background = colour;
    return element("span", {}, swatch, text);
  };
  $("legend").append(key(SEARCHED_COLOUR, "Searched"), "Not searched:", key("#0b0f14", "outside the swath"));
  $("legend").append(...gaps.map(({ reason }) => key(reasonColour(reason), reason)));
  view = fittedView();
  new ResizeObserver(() => {
    view = fitted ? fittedView() : { ...view, width: canvas.clientWidth, height: canvas.clientHeight };
    repaint();
  }).observe(canvas);

  return {
    redraw,
    reveal(entry) {
      if (!known(entry.lat)) return;
      // Recordings from sites far apart are specks when all are in view.
      const closer = pixelsPerM() < 0.02 ? { scale: view.scale / pixelsPerM() } : null;
      const [x, y] = project(entry.lon, entry.lat);
      if (closer || !isInside(screenOf(entry), 14)) move({ x, y, ...closer });
    },
  };
}
