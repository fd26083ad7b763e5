// The mouse, the wheel and fingers on a view that pans and zooms. Points are [x, y] in pixels within `frame`.

const wheelFactor = (event) => Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 350);

function pointIn(frame, event) {
  const { left, top } = frame.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// Calls `pan(dx, dy)`, `zoom(factor, x, y)` for a pinch, and `tap(point, reach)`, where `reach` is how far it may
// have missed by. `hover(point)` follows the mouse, with null when it leaves.
function onGestures(target, frame, { pan, zoom, tap, hover }) {
  const down = new Map();
  let moved = false;
  const isFinger = (event) => event.pointerType === "touch";

  target.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    down.set(event.pointerId, pointIn(frame, event));
    moved = down.size > 1;
    target.setPointerCapture(event.pointerId);
  });
  target.addEventListener("pointermove", (event) => {
    const [from, to] = [down.get(event.pointerId), pointIn(frame, event)];
    if (!isFinger(event)) hover(to);
    if (!from) return;
    const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
    if (!moved && Math.hypot(dx, dy) < (isFinger(event) ? 10 : 4)) return;
    moved = true;
    const other = [...down.values()].find((point) => point !== from);
    down.set(event.pointerId, to);
    if (!other) return pan(dx, dy);
    // The seabed under each finger stays under it.
    const span = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    pan(dx / 2, dy / 2);
    zoom(span(to) / span(from), (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
  });
  target.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && !moved) tap(pointIn(frame, event), isFinger(event) ? 20 : 12);
  });
  target.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  target.addEventListener("pointerleave", () => hover(null));
}
