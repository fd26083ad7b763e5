// The keyboard: shortcuts, the note, and telling one from the other.

// Two different letters this close together are a word.
const WORD_MS = 700;
// A note begun this soon after a verdict's key is about the contact that was judged.
const AFTERTHOUGHT_MS = 1500;

// A key held down must not judge contacts that nobody has seen.
const judging = (verdict) => (event) => event.repeat || app.judge(verdict, event);

const KEYS = new Map(
  [
    [["arrowdown", "j"], () => app.step(1)],
    [["arrowup", "k"], () => app.step(-1)],
    [["pagedown"], () => app.step(10)],
    [["pageup"], () => app.step(-10)],
    [["home"], () => app.step(-Infinity)],
    [["end"], () => app.step(Infinity)],
    [["arrowright"], () => app.stepLook(1)],
    [["arrowleft"], () => app.stepLook(-1)],
    [["1", "m"], judging("mine-like")],
    [["2", "o"], judging("other-object")],
    [["3", "f"], judging("false-alarm")],
    [["0", "delete"], judging(null)],
    [["n"], (event) => beginNote("", event)],
    [["a"], () => $("mark")?.click()],
    [["u"], (event) => event.repeat || app.undo()],
    [["["], () => views.threshold.nudge(-0.05)],
    [["]"], () => views.threshold.nudge(0.05)],
    [["h"], () => (app.hideMarks(!app.marksHidden), say(app.marksHidden ? "Marks are hidden. H shows them again." : ""))],
    [["l"], () => $("map-large")?.click()],
    [["/"], () => $("show-finder")?.click()],
    [["escape"], () => views.waterfall?.stopMarking()],
    [["?"], () => $("help").showModal()],
  ].flatMap(([keys, action]) => keys.map((key) => [key, action])),
);
const TOGGLES = "ahl";

let noteBegun = false;
// When a word was last typed with no contact to take it. The rest of its sentence must not act either.
let strayAt = -Infinity;

function writeNote(text) {
  const entry = app.chosen;
  const what = `${titleOf(entry)}: note`;
  if (!noteBegun || app.undos.at(-1)?.what !== what) app.remember(what);
  noteBegun = true;
  entry.note = text;
  app.held = entry;
  app.changed();
}

function beginNote(text, event) {
  if (app.msInView(event) < AFTERTHOUGHT_MS) app.hold(app.arrival.from);
  if (!app.chosen) {
    strayAt = performance.now();
    return say("Choose a contact to write a note on.", true);
  }
  const note = $("note");
  note.focus();
  if (text) writeNote([app.chosen.note.trimEnd(), text].filter(Boolean).join(" "));
  note.setSelectionRange(note.value.length, note.value.length);
  say(`Writing a note on ${titleOf(app.chosen)}. Enter ends it.`);
}

function onKeyOutsideNote(event, key) {
  const [last, isLetter] = [app.lastLetter, /^\p{L}$/u.test(key)];
  if (key !== "shift") app.lastLetter = null;
  if (key.length === 1 && event.timeStamp - strayAt < WORD_MS) return () => (strayAt = event.timeStamp);
  const isSoon = last && event.timeStamp - last.event.timeStamp < WORD_MS;
  const follows = isLetter ? key !== last?.key && !("jk".includes(key) && "jk".includes(last?.key)) : /^[ .,'’-]$/.test(key);
  if (isSoon && follows) {
    last.takeBack();
    if (TOGGLES.includes(last.key)) KEYS.get(last.key)();
    return () => beginNote(last.event.key + event.key, last.event);
  }
  if (isLetter && !KEYS.has(key)) return () => beginNote(event.key, event);
  if (isLetter && key !== "n") app.lastLetter = { key, event, takeBack: app.bookmark() };
  return KEYS.get(key);
}

function onKeyInNote(event, key) {
  if (key === "escape" || (key === "enter" && !event.shiftKey)) return () => $("list").focus();
  // A click on a verdict puts the cursor here, which should not cost the operator the way on.
  return !$("note").value.trim() && key.length > 1 && /^(arrow|page)/.test(key) ? KEYS.get(key) : null;
}

// The browser's own history of the field spans contacts, so the page's is used; in the note, only for this contact.
function undoFromKey(steps, inNote, travel) {
  return inNote && steps.at(-1)?.entry !== app.chosen ? () => say("Nothing more to take back on this contact.") : travel;
}

function actionFor(event) {
  const key = event.key.toLowerCase();
  const inNote = event.target === $("note");
  if (event.isComposing || document.querySelector("dialog[open]")) return null;
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    if (key === "y" || (key === "z" && event.shiftKey)) return undoFromKey(app.redos, inNote, () => app.redo());
    return key === "z" ? undoFromKey(app.undos, inNote, () => app.undo()) : key === "s" ? () => app.save() : null;
  }
  if (inNote) return onKeyInNote(event, key);
  // Some keyboards need Alt for the brackets.
  if (event.altKey && !"[]".includes(key)) return null;
  if (event.target === $("threshold") && (key === "arrowleft" || key === "arrowright")) return null;
  return onKeyOutsideNote(event, key);
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action(event);
});
$("note").onfocus = () => (noteBegun = false);
$("note").oninput = () => writeNote($("note").value);
$("note").onbeforeinput = (event) => !event.inputType.startsWith("history");
