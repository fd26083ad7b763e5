// The colours of the seabed, and the key that says what each means.

const SEARCHED_COLOUR = "#24506b";
const UNSEEN_COLOUR = "#0b0f14";
const TINT_COLOUR = "#2f7dff";
const CHANGE_COLOURS = { new: "#ffe14d", unknown: "#c9a2ff", missing: "#7dffa8" };
const TASK_COLOUR = "#ffffff";
const ROUTE_COLOUR = "#5ee6ff";
const GAP_COLOUR = "#ff4fd8";
// By per cent, from a warning's red to the calm of searched seabed.
const PD_STEPS = [[0, [168, 50, 60]], [50, [240, 160, 60]], [80, [150, 190, 150]], [90, [70, 135, 150]], [95, [36, 80, 107]]];
const PD_COLOURS = Array.from({ length: 256 }, (_, level) => PD_STEPS.findLast(([from]) => level >= from)[1]).flat();
const REASON_COLOURS = {
  nadir: "#8d7a45",
  turn: "#6d5a96",
  "lost pings": "#ff7a1a",
  "lost bottom": "#d9b93c",
  "dense clutter": "#b95f90",
  "large shadow": "#a9b2bd",
  "side missing": "#7fa84a",
  "never reached": "#a8323c",
};
const SPARE_COLOURS = ["#c8553d", "#e39bb4", "#3fae8c", "#b58863", "#8f9bf0", "#d6d98a", "#b04ad1"];
const DROPOUT_COLOUR = REASON_COLOURS["lost pings"];

function reasonColour(reason) {
  if (reason === "outside the swath") return UNSEEN_COLOUR;
  if (Object.hasOwn(REASON_COLOURS, reason)) return REASON_COLOURS[reason];
  const others = DATA.reasons.filter((other) => !Object.hasOwn(REASON_COLOURS, other));
  return SPARE_COLOURS[others.indexOf(reason) % SPARE_COLOURS.length];
}

function keyItem(colour, text) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = colour;
  return element("span", { title: meaningOf(text) }, swatch, text);
}

function fillLegend(mode, reasons) {
  const items = {
    pd: [`At threshold ${DATA.threshold.toFixed(2)}, Pd from`, ...PD_STEPS.map(([from, colour]) => keyItem(`rgb(${colour})`, `${from / 100}`))],
    mosaic: [keyItem("#b9772e", "Searched"), keyItem(TINT_COLOUR, "Not searched")],
    coverage: DATA.from_modem ? [] : [keyItem(SEARCHED_COLOUR, "Searched"), "Not:", ...reasons.map((reason) => keyItem(reasonColour(reason), reason))],
  }[mode];
  const task = DATA.map.task ? [keyItem(TASK_COLOUR, "task area"), ...(DATA.from_modem ? [] : [keyItem(GAP_COLOUR, "gap")])] : [];
  const kinds = DATA.changes ? Object.keys(CHANGE_COLOURS) : hasChanges() ? ["new", "unknown"] : [];
  const changes = kinds.map((change) => keyItem(CHANGE_COLOURS[change], change));
  const lines = [
    DATA.map.dropouts.length && !(mode === "coverage" && reasons.includes("lost pings")) && keyItem(DROPOUT_COLOUR, "lost pings"),
    ...["routes", "decisions"].map((name) => DATA.map[name].length && keyItem(ROUTE_COLOUR, name)),
    $("live") && DATA.map.task && !DATA.from_modem && keyItem(ROUTE_COLOUR, "route; dashed, planned"),
  ].filter(Boolean);
  $("legend").replaceChildren(element("u", {}, "Key"), ...items, ...lines, ...task, ...changes);
}

function fillKey() {
  const row = (reason) => element("tr", {},
    element("th", {}, DATA.map ? keyItem(reasonColour(reason), reason) : reason),
    element("td", {},
      meaningOf(reason) || "A reason that this version of the report does not know",
      Object.hasOwn(DATA.remedies, reason) ? `; ${DATA.remedies[reason]}` : ""));
  $("key-rows").replaceChildren(...[...DATA.reasons, "outside the swath"].map(row));
}
