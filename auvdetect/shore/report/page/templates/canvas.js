// Drawing: labels, marks, scale bars and sonar pictures.

const FONT = '11px system-ui, "Segoe UI", "Liberation Sans", sans-serif';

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

const COPPER = Array.from({ length: 256 }, (_, grey) =>
  [[185, 255], [119, 246], [46, 220]].map(([middle, top]) =>
    grey < 128 ? (middle * grey) / 128 : middle + ((top - middle) * (grey - 128)) / 127,
  ),
).flat();

// A grey picture in the colours of `palette`. `withLevels` keeps its greys too, as `levels`, with -1 where it is clear.
async function colouredPicture(base64, palette = COPPER, withLevels = false) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const bitmap = await createImageBitmap(new Blob([bytes]));
  const canvas = element("canvas", { width: bitmap.width, height: bitmap.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  const image = context.getImageData(0, 0, canvas.width, canvas.height);
  if (withLevels) canvas.levels = new Int16Array(canvas.width * canvas.height).map((_, i) => (image.data[4 * i + 3] ? image.data[4 * i] : -1));
  for (let i = 0, pixels = image.data; i < pixels.length; i += 4) {
    const at = 3 * pixels[i];
    pixels[i] = palette[at];
    pixels[i + 1] = palette[at + 1];
    pixels[i + 2] = palette[at + 2];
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
