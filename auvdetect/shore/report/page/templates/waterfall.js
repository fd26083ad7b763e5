// The waterfall: a canvas under an empty scrolling box as large as the ribbon. Only tiles in view are decoded.

function waterfallView(app) {
  const [canvas, box, ribbon] = [$("waterfall"), $("waterfall-scroll"), $("ribbon")];
  // Browsers refuse to lay out anything much taller.
  const MAX_PIXELS = 16e6;
  let magnification = 1;
  let scale = 1;
  let marking = false;
  let pointer = null;
  let tapped = null;
  let drawn = [];
  // The point of the ribbon that the operator put in the middle. It comes back there when the panel changes size or
  // is shown again, for which the browser would lose or clamp the scrolling. `settled` is the view that was then set.
  let middle = null;
  let settled = null;

  const toScreen = ([x, y]) => [(x + RIBBON.reach_m) * scale - box.scrollLeft, y * scale - box.scrollTop];
  const toRibbon = (x, y) => [(x + box.scrollLeft) / scale - RIBBON.reach_m, (y + box.scrollTop) / scale];
  const pointsOf = (entry) => (entry.ribbonPoints ??= entry.sightings.map(ribbonPoint)).map(toScreen);
  const markRadius = () => clamp(1.6 * scale, 11, 60);
  const sightingUnder = (point) => sightingOnRibbon(...toRibbon(...point));
  const tint = element("canvas");

  const boxSize = () => `${box.clientWidth} ${box.clientHeight}`;
  const boxScroll = () => `${box.scrollLeft} ${box.scrollTop}`;

  // Sizes the ribbon, and brings one of its points to (x, y) in the box.
  function place([across, down], x, y) {
    scale = Math.min((magnification * box.clientWidth) / (2 * RIBBON.reach_m), MAX_PIXELS / RIBBON.length_m);
    ribbon.style.width = `${Math.floor(2 * RIBBON.reach_m * scale)}px`;
    ribbon.style.height = `${RIBBON.length_m * scale}px`;
    box.scrollTo((across + RIBBON.reach_m) * scale - x, down * scale - y);
    settled = { size: boxSize(), scroll: boxScroll() };
    redraw();
  }

  function centre(point = middle ?? [0, 0]) {
    middle = point;
    if (box.clientWidth) place(middle, box.clientWidth / 2, box.clientHeight / 2);
  }

  function noteMiddle() {
    middle = toRibbon(box.clientWidth / 2, box.clientHeight / 2);
    settled.scroll = boxScroll();
  }

  function zoom(factor, x = box.clientWidth / 2, y = box.clientHeight / 2) {
    magnification = clamp(magnification * factor, 1, 16);
    place(toRibbon(x, y), x, y);
    noteMiddle();
  }

  // The buttons zoom about the chosen contact while it is in view.
  function zoomByButton(factor) {
    const [x, y] = app.chosen ? pointsOf(app.chosen)[app.look] : [-1, -1];
    if (x >= 0 && y >= 0 && x <= box.clientWidth && y <= box.clientHeight) zoom(factor, x, y);
    else zoom(factor);
  }

  function draw() {
    if (!box.clientWidth) return;
    const context = freshContext(canvas);
    const height = canvas.clientHeight;
    context.imageSmoothingQuality = "medium";
    const [first, last] = [0, height + RIBBON.break_m * scale].map((y) => floorIndex(RIBBON.tiles, toRibbon(0, y)[1], (tile) => tile.top_m));
    const tiles = RIBBON.tiles.slice(first, last + 1);
    for (const tile of tiles) {
      const [nadir, top] = toScreen([0, tile.top_m]);
      // A log broken by very many gaps can have more tiles in view than the cache holds.
      const picture = (tile.inView ??= tilePicture(tile));
      if (picture.ready) paintTile(context, tile, picture.ready, nadir, top, scale);
      else picture.then(redraw);
      if (tile.lost) Object.assign(context, { fillStyle: DROPOUT_COLOUR }).fillRect(0, top, box.clientWidth, -RIBBON.break_m * scale);
      if (tile.heading) label(context, tile.heading, box.clientWidth / 2, top - (RIBBON.break_m * scale) / 2 + 4, "#fff", "center");
    }
    for (const tile of drawn) if (!tiles.includes(tile)) tile.inView = null;
    drawn = tiles;
    if (!app.marksHidden) {
      drawTint(context, tiles, height);
      drawMarks(context, height);
    }
    const sideAt = (x) => (toRibbon(x, 0)[0] < 0 ? "Port" : "Starboard");
    label(context, sideAt(8), 8, 16);
    label(context, sideAt(box.clientWidth - 8), box.clientWidth - 8, 16, "#fff", "right");
    canvas.setAttribute("aria-label", `Waterfall, from ${sideAt(8)} to ${sideAt(box.clientWidth - 8)}`);
    showReadout();
    scaleBar(context, 12, box.clientHeight - 10, scale, 100);
  }
  const redraw = oncePerFrame(draw);

  // What the detector did not search is where the operator's own eyes matter most. All is tinted and the searched
  // bands are then wiped clean, so that seabed which no record speaks of is not shown as searched.
  function drawTint(context, tiles, height) {
    const layer = freshContext(tint, canvas.clientWidth, height);
    Object.assign(layer, { globalCompositeOperation: "source-over", fillStyle: `${TINT_COLOUR}50` }).beginPath();
    for (const tile of tiles) layer.rect(...toScreen([-tile.range_m, tile.top_m]), 2 * tile.range_m * scale, tile.length_m * scale);
    layer.fill();
    Object.assign(layer, { globalCompositeOperation: "destination-out", fillStyle: "#000" }).beginPath();
    for (const recording of new Set(tiles.map((tile) => tile.recording))) {
      const rowOf = (ping) => toScreen([0, ribbonY(recording, ping)])[1];
      for (const band of recording.bands) {
        if (band.reason === null && rowOf(band.first_ping + band.pings) >= 0 && rowOf(band.first_ping) <= height) traceBand(layer, recording, band);
      }
    }
    layer.fill();
    context.drawImage(tint, 0, 0, canvas.clientWidth, height);
  }

  // A band has one ground range, so in slant range its edges follow the altitude.
  function traceBand(context, recording, { side, first_ping, pings, near_m, far_m }) {
    const steps = Math.min(Math.ceil(pings / 8), 64);
    const edge = (ground) => Array.from({ length: steps + 1 }, (_, step) => {
      const ping = first_ping + (pings * step) / steps;
      // The last ping's own tile, since lost pings may follow it.
      const y = step < steps ? ribbonY(recording, ping) : ribbonY(recording, ping - 0.001);
      return toScreen([outward(side) * Math.hypot(ground, altitudeAt(recording, ping)), y]);
    });
    [...edge(near_m), ...edge(far_m).reverse()].forEach((point, index) => context[index ? "lineTo" : "moveTo"](...point));
  }

  // Worked out at every drawing, since the view may move under a pointer that does not.
  function showReadout() {
    const seen = pointer ? sightingUnder(pointer) : tapped;
    const tile = RIBBON.tiles[floorIndex(RIBBON.tiles, toRibbon(0, box.clientHeight / 2)[1], (tile) => tile.top_m)];
    let lines = [tile.recording.name, app.marksHidden ? "The tint is hidden" : "Tinted blue is not searched"];
    if (seen) {
      const [reason, range] = [reasonAt(seen), known(seen.ground_range_m) ? `, ${metres(seen.ground_range_m)} m out` : ""];
      lines = [`Ping ${seen.ping}, ${seen.side}${range} · ${seen.recording.name}`, reason === null ? "Searched" : `Not searched: ${reason}`];
    }
    $("waterfall-readout").replaceChildren(...lines.map((line) => element("p", {}, line)));
  }

  function drawMarks(context, height) {
    const radius = markRadius();
    for (const entry of new Set([...app.shown, app.chosen ?? []].flat())) {
      pointsOf(entry).forEach(([x, y], look) => {
        if (Number.isNaN(y) || y < -2 * radius || y > height + 2 * radius) return;
        const chosen = entry === app.chosen && look === app.look;
        traceMark(context, entry.verdict, x, y, radius);
        strokeWithHalo(context, toneOf(entry), 1.5);
        if (chosen) {
          context.beginPath();
          context.arc(x, y, 1.45 * radius + 4, 0, 2 * Math.PI);
          strokeWithHalo(context, "#6cb8f0", 2.5);
        }
        // The name goes towards the nadir, clear of the shadow.
        const inward = -outward(entry.sightings[look].side);
        label(context, entry.name, x + inward * (chosen ? 1.45 * radius + 10 : 1.35 * radius + 4), y + 4, "#fff", inward > 0 ? "left" : "right");
      });
    }
  }

  function setMarking(on) {
    marking = on;
    box.classList.toggle("marking", on);
    $("mark").setAttribute("aria-pressed", on);
  }

  function mark(point) {
    const sighting = sightingUnder(point);
    if (!sighting) return;
    setMarking(false);
    app.hideMarks(false);
    app.markMissed(sighting);
  }

  // Whether each of the last two taps did something. If one did, their double click is no mark.
  let used = [];
  onGestures(ribbon, box, {
    pan: (dx, dy) => box.scrollBy(-dx, -dy),
    zoom,
    tap(point) {
      used = [used.at(-1), marking || app.chooseNearest(point, markRadius() + 2, pointsOf, "waterfall")];
      if (marking) mark(point);
      tapped = sightingUnder(point);
      showReadout();
    },
    hover(point) {
      if (point) tapped = null;
      pointer = point;
      showReadout();
    },
  });
  ribbon.addEventListener("dblclick", (event) => used.includes(true) || mark(pointIn(box, event)));
  box.addEventListener("scroll", () => {
    tapped = null;
    if (settled?.size === boxSize() && settled.scroll !== boxScroll()) noteMiddle();
    redraw();
  });
  box.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(wheelFactor(event), ...pointIn(box, event));
  }, { passive: false });
  $("waterfall-in").onclick = () => zoomByButton(2);
  $("waterfall-out").onclick = () => zoomByButton(0.5);
  $("mark").onclick = () => setMarking(!marking);
  new ResizeObserver(() => centre()).observe(canvas);

  return {
    load: () => centre(),
    redraw,
    stopMarking: () => setMarking(false),
    showRecording: (recording) => centre([0, recording.tiles[0].top_m + (box.clientHeight / 2 - 24) / scale]),
    reveal(entry) {
      const point = ribbonPoint(entry.sightings[app.look]);
      if (!Number.isNaN(point[1])) centre(point);
    },
  };
}
