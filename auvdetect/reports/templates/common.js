// The report's data, and what every view needs: elements, number formats, canvases and sonar pictures.

const $ = (id) => document.getElementById(id);
const DATA = JSON.parse($("data").textContent);
const VERDICTS = { "mine-like": "Mine-like", "other-object": "Other object", "false-alarm": "False alarm" };
const RADIANS = Math.PI / 180;
const EARTH_M = 6378137;
const FONT = '11px system-ui, "Segoe UI", "Liberation Sans", sans-serif';

const known = (value) => value !== null && value !== undefined;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const isoTime = (seconds) => (known(seconds) ? new Date(Math.round(seconds * 1000)).toISOString() : null);
const metres = (value) => (known(value) ? value.toFixed(1) : "?");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function decimalDegrees(place) {
  return `${place.lat.toFixed(6)}, ${place.lon.toFixed(6)}`;
}

function degreesAndMinutes(place) {
  const part = (value, letters) => {
    const units = Math.round(Math.abs(value) * 600000);
    const minutes = ((units % 600000) / 10000).toFixed(4).padStart(7, "0");
    return `${Math.floor(units / 600000)}°${minutes}′${letters[value < 0 ? 1 : 0]}`;
  };
  return `${part(place.lat, "NS")} ${part(place.lon, "EW")}`;
}

// Metres in a degree of latitude and of longitude, on the WGS 84 ellipsoid.
function degreeLengths(lat) {
  const squared = 0.00669438;
  const w = 1 - squared * Math.sin(lat * RADIANS) ** 2;
  const across = (EARTH_M * RADIANS) / Math.sqrt(w);
  return [(across * (1 - squared)) / w, across * Math.cos(lat * RADIANS)];
}

function distanceM(a, b) {
  const [north, east] = degreeLengths(a.lat);
  return Math.hypot((a.lat - b.lat) * north, wrap(a.lon - b.lon) * east);
}

// The index of the last item whose key is at most `value`, or 0.
function floorIndex(items, value, key) {
  let [low, high] = [0, items.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (key(items[middle]) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

let toastTimer;
function toast(text, isWarning = false) {
  Object.assign($("toast"), { textContent: text, hidden: false, className: isWarning ? "warn" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), isWarning ? 10000 : 4000);
}

// Wraps `draw` so that many requests cost one call in the next frame.
function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}

// A cleared context whose units are CSS pixels.
function freshContext(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const [across, down] = [width, height].map((size) => Math.max(Math.round(size * devicePixelRatio), 1));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return Object.assign(context, { font: FONT, lineJoin: "round" });
}

function label(context, text, x, y, colour = "#fff", align = "left") {
  Object.assign(context, { textAlign: align, fillStyle: colour, strokeStyle: "#000c", lineWidth: 3 });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function strokeWithHalo(context, colour, width) {
  Object.assign(context, { strokeStyle: "#000a", lineWidth: width + 2 }).stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
}

function scaleBar(context, x, y, pixelsPerM, room) {
  const power = 10 ** Math.floor(Math.log10(room / pixelsPerM));
  const length = power * ([5, 2].find((step) => step * power * pixelsPerM <= room) ?? 1);
  const end = x + length * pixelsPerM;
  context.beginPath();
  for (const corner of [[x, y - 4], [x, y], [end, y], [end, y - 4]]) context.lineTo(...corner);
  strokeWithHalo(context, "#fff", 1.5);
  label(context, length >= 1000 ? `${length / 1000} km` : `${+length.toPrecision(1)} m`, end + 6, y + 1);
}

const TONES = Object.fromEntries(
  ["open", ...Object.keys(VERDICTS)].map((name) => [
    name,
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`),
  ]),
);
const toneOf = (entry) => TONES[entry.verdict ?? "open"];

// Each verdict has its own shape as well as its own colour.
function traceMark(context, verdict, x, y, radius) {
  context.beginPath();
  if (verdict === "other-object") return context.rect(x - radius, y - radius, 2 * radius, 2 * radius);
  if (verdict === "mine-like") {
    for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) context.lineTo(x + 1.35 * radius * dx, y + 1.35 * radius * dy);
    return context.closePath();
  }
  if (verdict !== "false-alarm") return context.arc(x, y, radius, 0, 2 * Math.PI);
  // A cross, hollow when large so that it does not hide what it marks.
  const hollow = radius > 8 ? 0.55 : 0;
  for (const [dx, dy] of [[1, 1], [1, -1], [-1, 1], [-1, -1]]) {
    context.moveTo(x + hollow * radius * dx, y + hollow * radius * dy);
    context.lineTo(x + radius * dx, y + radius * dy);
  }
}

// Calls `drag(dx, dy)` while the pointer drags, and `click(event)` when it is released without having moved.
function onDragOrClick(target, drag, click) {
  let last = null;
  let moved = false;
  target.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [last, moved] = [event, false];
    target.setPointerCapture(event.pointerId);
  });
  target.addEventListener("pointermove", (event) => {
    if (last?.pointerId !== event.pointerId) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!moved && Math.hypot(dx, dy) < 4) return;
    [last, moved] = [event, true];
    drag(dx, dy);
  });
  target.addEventListener("pointerup", (event) => {
    if (last && !moved) click(event);
    last = null;
  });
  target.addEventListener("pointercancel", () => (last = null));
}

const wheelFactor = (event) => Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 350);

const COPPER = Array.from({ length: 256 }, (_, grey) =>
  [[185, 255], [119, 246], [46, 220]].map(([middle, top]) =>
    grey < 128 ? (middle * grey) / 128 : middle + ((top - middle) * (grey - 128)) / 127,
  ),
).flat();

async function colouredPicture(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const bitmap = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  const canvas = element("canvas", { width: bitmap.width, height: bitmap.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  for (let i = 0, pixels = image.data; i < pixels.length; i += 4) {
    const at = 3 * pixels[i];
    pixels[i] = COPPER[at];
    pixels[i + 1] = COPPER[at + 1];
    pixels[i + 2] = COPPER[at + 2];
  }
  context.putImageData(image, 0, 0);
  return canvas;
}

// Gives a function from a holder of a `jpeg` to a promise of its picture, which has `.ready` once decoded.
// Only the pictures last used are kept, so memory does not grow with the mission.
function pictureCache(size) {
  const kept = new Map();
  return (holder) => {
    const picture = kept.get(holder) ?? colouredPicture(holder.jpeg).then((ready) => (picture.ready = ready));
    kept.delete(holder);
    kept.set(holder, picture);
    if (kept.size > size) kept.delete(kept.keys().next().value);
    return picture;
  };
}
const tilePicture = pictureCache(96);
const chipPicture = pictureCache(256);
