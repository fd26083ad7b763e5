// The waterfall: a canvas under an empty scrolling box as large as the ribbon. Only tiles in view are decoded.

function waterfallView(app) {
  const [canvas, box, ribbon] = [$("waterfall"), $("waterfall-scroll"), $("ribbon")];
  // Browsers refuse to lay out anything much taller.
  const MAX_PIXELS = 16e6;
  let magnification = 1;
  let scale = 1;
  let marking = false;
  let marksHidden = false;
  let drawn = [];

  const toScreen = ([x, y]) => [(x + RIBBON.reach_m) * scale - box.scrollLeft, y * scale - box.scrollTop];
  const toRibbon = (x, y) => [(x + box.scrollLeft) / scale - RIBBON.reach_m, (y + box.scrollTop) / scale];
  const pointsOf = (entry) => (entry.ribbonPoints ??= entry.sightings.map(ribbonPoint)).map(toScreen);
  const markRadius = () => clamp(1.6 * scale, 11, 60);
  function pointer(event) {
    const { left, top } = box.getBoundingClientRect();
    return { offsetX: event.clientX - left, offsetY: event.clientY - top };
  }
  function sightingUnder(event) {
    const { offsetX, offsetY } = pointer(event);
    return sightingOnRibbon(...toRibbon(offsetX, offsetY));
  }

  function zoom(factor, x = box.clientWidth / 2, y = box.clientHeight / 2) {
    const [across, down] = toRibbon(x, y);
    magnification = clamp(magnification * factor, 1, 16);
    scale = Math.min((magnification * Math.max(box.clientWidth, 1)) / (2 * RIBBON.reach_m), MAX_PIXELS / RIBBON.length_m);
    ribbon.style.width = `${Math.floor(2 * RIBBON.reach_m * scale)}px`;
    ribbon.style.height = `${RIBBON.length_m * scale}px`;
    box.scrollTo((across + RIBBON.reach_m) * scale - x, down * scale - y);
    redraw();
  }

  // The buttons zoom about the chosen contact while it is in view.
  function zoomByButton(factor) {
    const [x, y] = app.chosen ? pointsOf(app.chosen)[app.look] : [-1, -1];
    if (x >= 0 && y >= 0 && x <= box.clientWidth && y <= box.clientHeight) zoom(factor, x, y);
    else zoom(factor);
  }

  function draw() {
    const context = freshContext(canvas);
    const height = canvas.clientHeight;
    context.imageSmoothingQuality = "medium";
    const [first, last] = [0, height + 40].map((y) => floorIndex(RIBBON.tiles, toRibbon(0, y)[1], (tile) => tile.top_m));
    const tiles = RIBBON.tiles.slice(first, last + 1);
    for (const tile of tiles) {
      const [nadir, top] = toScreen([0, tile.top_m]);
      // A log broken by very many gaps can have more tiles in view than the cache holds.
      const picture = (tile.inView ??= tilePicture(tile));
      if (picture.ready) paintTile(context, tile, picture.ready, nadir, top, scale);
      else picture.then(redraw);
      if (tile.heading) label(context, tile.heading, box.clientWidth / 2, top - 7, "#e3e9ef", "center");
    }
    for (const tile of drawn) if (!tiles.includes(tile)) tile.inView = null;
    drawn = tiles;
    if (!marksHidden) {
      drawGaps(context, new Set(tiles.map((tile) => tile.recording)), height);
      drawMarks(context, height);
    }
    label(context, "Port", 8, 16);
    label(context, "Starboard", box.clientWidth - 8, 16, "#fff", "right");
    scaleBar(context, 12, box.clientHeight - 10, scale, 100);
  }
  const redraw = oncePerFrame(draw);

  // What the detector did not search is where the operator's own eyes matter most.
  // The reasons are named in a corner, where they hide nothing.
  function drawGaps(context, recordings, height) {
    const reasons = new Set();
    context.beginPath();
    for (const recording of recordings) {
      for (const gap of recording.gaps) {
        const [x, top] = toScreen([outward(gap.side) * gap.near_m, ribbonY(recording, gap.first_ping)]);
        const [far, bottom] = toScreen([outward(gap.side) * gap.far_m, ribbonY(recording, gap.first_ping + gap.pings)]);
        if (bottom < 0 || top > height || bottom <= top) continue;
        context.rect(Math.min(x, far), top, Math.abs(far - x), bottom - top);
        reasons.add(gap.reason);
      }
    }
    Object.assign(context, { fillStyle: "#3c8cff38" }).fill();
    const text = `Tinted is not searched: ${[...reasons].join(", ")}`;
    if (reasons.size) label(context, text, box.clientWidth - 8, box.clientHeight - 9, "#bcd9ff", "right");
  }

  function drawMarks(context, height) {
    const radius = markRadius();
    for (const entry of new Set([...app.shown, app.chosen ?? []].flat())) {
      pointsOf(entry).forEach(([x, y], look) => {
        if (y < -2 * radius || y > height + 2 * radius) return;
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

  function mark(event) {
    const sighting = sightingUnder(event);
    if (!sighting) return;
    setMarking(false);
    marksHidden = false;
    app.markMissed(sighting);
  }

  let hit = false;
  onDragOrClick(ribbon, (dx, dy) => box.scrollBy(-dx, -dy), (event) => {
    hit = marking || app.chooseNearest(pointer(event), markRadius() + 2, pointsOf, "waterfall");
    if (marking) mark(event);
  });
  ribbon.addEventListener("dblclick", (event) => hit || mark(event));
  ribbon.addEventListener("pointermove", (event) => {
    const seen = sightingUnder(event);
    const range = known(seen?.ground_range_m) ? ` · ${metres(seen.ground_range_m)} m` : "";
    $("waterfall-readout").textContent = seen ? `Ping ${seen.ping}${range} · ${seen.recording.name}` : "";
  });
  ribbon.addEventListener("pointerleave", () => ($("waterfall-readout").textContent = ""));
  box.addEventListener("scroll", redraw);
  box.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const { offsetX, offsetY } = pointer(event);
    zoom(wheelFactor(event), offsetX, offsetY);
  }, { passive: false });
  $("waterfall-in").onclick = () => zoomByButton(2);
  $("waterfall-out").onclick = () => zoomByButton(0.5);
  $("mark").onclick = () => setMarking(!marking);
  zoom(1, 0, 0);
  // What was in the middle stays there when the panel changes size.
  let size = [box.clientWidth, box.clientHeight];
  new ResizeObserver(() => {
    const [width, height] = size;
    size = [box.clientWidth, box.clientHeight];
    const [across, down] = toRibbon(width / 2, height / 2);
    zoom(1);
    const [x, y] = toScreen([across, down]);
    box.scrollBy(x - size[0] / 2, y - size[1] / 2);
  }).observe(canvas);

  return {
    redraw,
    stopMarking: () => setMarking(false),
    toggleMarks() {
      marksHidden = !marksHidden;
      if (marksHidden) toast("Marks are hidden. H shows them again.");
      redraw();
    },
    reveal(entry) {
      const [x, y] = pointsOf(entry)[app.look];
      box.scrollBy(x - box.clientWidth / 2, y - box.clientHeight / 2);
    },
  };
}
