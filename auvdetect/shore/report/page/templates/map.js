// The map: a view that pans and zooms over the seabed, with the contacts on top.

function mapView(app) {
  const canvas = $("map");
  // What `load` makes of DATA: the seabed, the box that holds everything, and the vehicle's decisions.
  let [layers, whole, decisions] = [null, null, []];
  let view = null;
  let fitted = true;
  // Where the mouse is, in pixels; and the place last clicked or tapped, which stays to be read and copied.
  let pointer = null;
  let pin = null;
  const seabed = { canvas: element("canvas"), view: null, timer: null };
  const toScreen = ([x, y]) => [(x - view.x) * view.scale + view.width / 2, (y - view.y) * view.scale + view.height / 2];
  const toWorld = (x, y) => [(x - view.width / 2) / view.scale + view.x, (y - view.height / 2) / view.scale + view.y];
  const pixelsPerM = () => (view.scale * EARTH_M * RADIANS) / degreeLengths(unproject(view.x, view.y).lat)[1];
  const screenOf = (entry) => toScreen((entry.mapPoint ??= project(entry.lon, entry.lat)));

  function load() {
    layers = seabedLayers(() => repaint());
    whole = boundsOf([...layers.corners, ...DATA.contacts.filter(isPlaced).map((contact) => project(contact.lon, contact.lat))]);
    takeInVehicle();
    decisions = DATA.map.decisions.flatMap(({ place, text }, index) => (place ? [{ number: index + 1, point: project(...place), text }] : []));
    fillLegend($("map-mode").value, layers.reasons);
    if (fitted) view = fittedView();
    repaint();
  }

  // Gives whether the box that holds everything had to grow for it, or for its route.
  function takeInVehicle() {
    const [before, places] = [whole, views.live?.places() ?? []];
    // A live page opens with no shapes, and the map's centre alone.
    const corners = whole.left <= whole.right ? [[whole.left, whole.top], [whole.right, whole.bottom]] : [[0, 0]];
    whole = boundsOf([...corners, ...places]);
    return Object.keys(whole).some((edge) => whole[edge] !== before[edge]);
  }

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
    const inView = boundsOf([toWorld(0, 0), toWorld(view.width, view.height)]);
    layers.paint(seabed.canvas, view, inView, toScreen, $("map-mode").value, $("map-gaps").checked);
    seabed.view = view;
  }

  function draw() {
    if (!canvas.clientWidth) return;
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
    for (const item of [...inView, ...(DATA.changes ?? []).filter((other) => other.change === "missing" && isPlaced(other))]) {
      if (!Object.hasOwn(CHANGE_COLOURS, item.change)) continue;
      traceMark(context, null, ...screenOf(item), 7.5);
      strokeWithHalo(context, CHANGE_COLOURS[item.change], 1.5);
    }
    for (const { number, point } of decisions) {
      const [left, top] = toScreen(point);
      traceMark(context, "other-object", left, top, 3);
      strokeWithHalo(context, ROUTE_COLOUR, 1.5);
      label(context, number, left + 7, top + 4, ROUTE_COLOUR);
    }
    views.live?.drawOnMap(context, toScreen);
    if (known(app.chosen?.lat)) drawChosen(context, app.chosen);
    if (pin) {
      traceMark(context, "false-alarm", ...toScreen(pin), 9);
      strokeWithHalo(context, "#f3c05a", 2);
    }
    showReadout();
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

  // Worked out at every drawing, since the view may move under a pointer that does not.
  function showReadout() {
    const point = pointer ? toWorld(...pointer) : pin;
    const place = point && unproject(...point);
    const notations = $("map-readout").clientWidth > 380 ? [decimalDegrees, degreesAndMinutes] : [decimalDegrees];
    const isNear = (other) => Math.hypot(other.point[0] - point[0], other.point[1] - point[1]) * view.scale < 8;
    const decision = point && decisions.findLast(isNear);
    let lines = ["Click or tap a place to read and copy it."];
    if (decision) lines = [`Decision ${decision.number}: ${decision.text}`];
    else if (point) lines = [notations.map((write) => write(place)).join(" · "), layers.describe(...point)];
    // Writing the same text again would drop the operator's selection of it.
    if ($("map-readout").textContent !== lines.join("")) $("map-readout").replaceChildren(...lines.map((line) => element("p", {}, line)));
    $("map-copy").disabled = !pin;
  }

  onGestures(canvas, canvas, {
    pan: (dx, dy) => move({ x: view.x - dx / view.scale, y: view.y - dy / view.scale }),
    zoom,
    tap(point, reach) {
      app.chooseNearest(point, reach, (entry) => (known(entry.lat) ? [screenOf(entry)] : []), "map");
      pin = toWorld(...point);
      redraw();
    },
    hover(point) {
      pointer = point;
      showReadout();
    },
  });
  $("map-copy").onclick = () => copy(decimalDegrees(unproject(...pin)));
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
  $("map-mode").onchange = () => {
    fillLegend($("map-mode").value, layers.reasons);
    // Letters and arrows would go on choosing in the menu.
    $("list").focus();
    repaint();
  };
  new ResizeObserver(() => {
    if (!canvas.clientWidth) return;
    view = fitted ? fittedView() : { ...view, width: canvas.clientWidth, height: canvas.clientHeight };
    repaint();
  }).observe(canvas);

  return {
    load,
    redraw,
    refit() {
      if (takeInVehicle() && fitted) view = fittedView();
      redraw();
    },
    showPlace(lon, lat) {
      pin = project(lon, lat);
      move({ x: pin[0], y: pin[1], scale: Math.max(view.scale, 2) });
    },
    reveal(entry) {
      if (!known(entry.lat)) return;
      // Recordings from sites far apart are specks when all are in view.
      const closer = pixelsPerM() < 0.02 ? { scale: view.scale / pixelsPerM() } : null;
      const [x, y] = project(entry.lon, entry.lat);
      if (closer || !isInside(screenOf(entry), 14)) move({ x, y, ...closer });
    },
  };
}
