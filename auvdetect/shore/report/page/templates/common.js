// The report's data, and what every view needs: elements, number formats and messages.

const $ = (id) => document.getElementById(id);
// What page/data.py wrote. `app.update` may replace any of its keys, so views read it in their `load`.
const DATA = JSON.parse($("data").textContent);
const VERDICTS = { "mine-like": "Mine-like", "other-object": "Other object", "false-alarm": "False alarm" };
const RADIANS = Math.PI / 180;
const EARTH_M = 6378137;

const known = (value) => value !== null && value !== undefined;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrap = (degrees) => degrees - 360 * Math.round(degrees / 360);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const isoTime = (seconds) => (known(seconds) ? new Date(Math.round(seconds * 1000)).toISOString() : null);
const metres = (value) => (known(value) ? value.toFixed(1) : "?");
const clockTime = (seconds) => `${isoTime(seconds).slice(0, 19).replace("T", " ")} UTC`;
const verdictWords = (verdict) => ({ "mine-like": "mine-like", "other-object": "another object", "false-alarm": "a false alarm" })[verdict];
const meaningOf = (reason) => (Object.hasOwn(DATA.meanings, reason) ? DATA.meanings[reason] : "");
const someOf = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");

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

// The last message stays in the status line, for an operator who was looking elsewhere.
function say(text, isWarning = false) {
  Object.assign($("status"), { textContent: text, title: text, className: isWarning ? "warn" : "" });
}

// Shows a message that must be read, and gives the answer that was chosen, or "" for none. With `enterAccepts`, Enter
// gives the first answer, but not at the end of a sentence that was being typed as the question came up.
function ask(title, lines, answers = ["Close"], { enterAccepts = false } = {}) {
  const dialog = $("question");
  $("question-title").textContent = title;
  $("question-text").replaceChildren(...lines.map((line) => element("p", {}, line)));
  return new Promise((resolve) => {
    function close(answer) {
      dialog.close();
      resolve(answer);
    }
    const button = (answer) => element("button", { onclick: singleClick(() => close(answer)) }, answer);
    $("question-answers").replaceChildren(...answers.map(button));
    dialog.onkeydown = (event) => {
      if (event.repeat || event.target.matches("button")) return;
      if (enterAccepts && event.key === "Enter") {
        event.preventDefault();
        event.stopPropagation();
        close(answers[0]);
      } else if (enterAccepts && event.key.length === 1) {
        enterAccepts = false;
        $("question-text").replaceChildren(element("p", { className: "warn" }, "Your typing is not going into a note. Nothing has changed."));
      }
    };
    dialog.oncancel = () => resolve("");
    dialog.showModal();
    // Not on a button, which a stray Enter would press.
    $("question-title").focus();
  });
}

// The second click of a double click lands on whatever the first one brought under the pointer.
const singleClick = (action) => (event) => event.detail > 1 || action(event);

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    say(`Copied ${text}`);
  } catch {
    ask("Copy this by hand", [text]);
  }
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
