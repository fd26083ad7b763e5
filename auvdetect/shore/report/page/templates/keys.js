// The keyboard. In the note box every key is text. Outside it no letter is a shortcut, and no key both gives a
// verdict and goes on. So stray typing reaches the chosen contact at most, and is stopped at its first letter or space.

const VERDICT_KEYS = { 1: "mine-like", 2: "other-object", 3: "false-alarm", 0: null, Delete: null };
const KEYS = {
  ArrowDown: () => app.step(1),
  ArrowUp: () => app.step(-1),
  PageDown: () => app.step(10),
  PageUp: () => app.step(-10),
  Home: () => app.step(-Infinity),
  End: () => app.step(Infinity),
  ArrowRight: () => app.stepLook(1),
  ArrowLeft: () => app.stepLook(-1),
  Enter: (event) => event.repeat || openNote(),
  Escape: () => views.waterfall?.stopMarking(),
  "[": () => views.threshold.nudge(-0.05),
  "]": () => views.threshold.nudge(0.05),
  "/": () => $("show-finder")?.click(),
  "?": () => $("help").showModal(),
};

// A key may be the start of "3 m from the rock", so it never takes a verdict away without asking.
async function judgeByKey(verdict) {
  const entry = app.chosen;
  if (!entry) return say("Choose a contact first.", true);
  if (entry.verdict && entry.verdict !== verdict) {
    const action = verdict ? `Make it ${verdictWords(verdict)}` : entry.isMark ? "Remove it" : "Clear the verdict";
    const lines = [`${action}? Enter does so, and Esc leaves it as it is.`];
    const answer = await ask(`${titleOf(entry)} is ${verdictWords(entry.verdict)}`, lines, [action, "Leave it"], { enterAccepts: true });
    if (answer !== action) return say(`${titleOf(entry)} is still ${verdictWords(entry.verdict)}.`);
  }
  app.judge(entry, verdict);
}

// The dialog takes the rest of the sentence.
async function stopStrayTyping() {
  const lines = ["To write a note, close this with Esc, and press Enter or click the note box."];
  const last = app.undos.at(-1);
  const mayBeSlip = last && last.entry === app.chosen;
  if (mayBeSlip) lines.push(`The last change was “${last.what}”.`);
  const answer = await ask("Your typing is not going into a note", lines, mayBeSlip ? ["Undo that", "Close"] : ["Close"]);
  if (answer === "Undo that") app.undo();
}

function openNote() {
  if (!app.chosen) return say("Choose a contact to write a note on.", true);
  $("note").focus();
  $("note").setSelectionRange($("note").value.length, $("note").value.length);
}

// The browser's own history of the box spans contacts, so the page's is used; in the note, only for this contact.
function undoFromKey(steps, inNote, travel) {
  return inNote && steps.at(-1)?.entry !== app.chosen ? () => say("Nothing more to take back on this contact.") : travel;
}

// Whether the control that has the focus has its own use for this key.
function isOwnKey({ target, key }) {
  if (key === "Enter") return target.matches("button, select");
  if (key === " ") return target.matches("button, select, [type=checkbox]");
  return target === $("threshold") && (key === "ArrowLeft" || key === "ArrowRight");
}

function actionFor(event) {
  const { key } = event;
  const command = (event.ctrlKey || event.metaKey) && !event.altKey && key.toLowerCase();
  const inNote = event.target === $("note");
  if (command === "s") return () => app.save();
  if (event.isComposing || document.querySelector("dialog[open]")) return null;
  if (command === "y" || (command === "z" && event.shiftKey)) return undoFromKey(app.redos, inNote, () => app.redo());
  if (command === "z") return undoFromKey(app.undos, inNote, () => app.undo());
  if (command) return null;
  if (inNote) return key === "Escape" || (key === "Enter" && !event.shiftKey) ? () => event.repeat || $("list").focus() : null;
  // Some keyboards need Alt for the brackets.
  if (isOwnKey(event) || (event.altKey && !"[]".includes(key))) return null;
  if (Object.hasOwn(VERDICT_KEYS, key)) return () => event.repeat || judgeByKey(VERDICT_KEYS[key]);
  if (Object.hasOwn(KEYS, key)) return KEYS[key];
  return key.length === 1 ? stopStrayTyping : null;
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action(event);
});

// A clicked button gives the keyboard back, so that a later Space or Enter does not press it again.
document.addEventListener("click", ({ target, detail }) => detail && target.closest("button:not(dialog *)") && $("list").focus(), true);

// All that is typed in one visit to the box is one step for Undo.
let noteStep = null;
$("note").oninput = () => {
  const entry = app.chosen;
  if (!noteStep || noteStep !== app.undos.at(-1)) noteStep = app.remember(`${titleOf(entry)}: note`);
  entry.note = $("note").value;
  app.held = entry;
  app.changed();
};
$("note").onbeforeinput = (event) => !event.inputType.startsWith("history");
$("note").onfocus = $("note").onblur = () => {
  noteStep = null;
  views.detail.showWhereKeysGo();
};
