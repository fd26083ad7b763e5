// The operator's actions, and the keys and buttons that lead to them.

const FILTERS = {
  all: () => true,
  open: (entry) => !entry.verdict,
  confirmed: isConfirmed,
  false: (entry) => entry.verdict === "false-alarm",
};
const UNDO_STEPS = 50;
const views = {};
const undoSteps = [];

const app = {
  threshold: DATA.threshold,
  filter: "all",
  shown: [],
  chosen: null,
  look: 0,

  // Moving the threshold never hides what the operator has marked or confirmed.
  refresh() {
    const above = entries().filter((entry) => entry.isMark || isConfirmed(entry) || entry.score >= this.threshold);
    this.shown = above.filter(FILTERS[this.filter]);
    $("count-contacts").textContent = above.length;
    $("count-open").textContent = above.filter(FILTERS.open).length;
    $("count-mines").textContent = above.filter((entry) => entry.verdict === "mine-like").length;
    $("save").classList.toggle("unsaved", store.unsaved);
    for (const button of $("filters").children) button.setAttribute("aria-pressed", button.dataset.filter === this.filter);
    for (const view of Object.values(views)) view.redraw();
  },

  refilter() {
    this.refresh();
    if (!this.shown.includes(this.chosen)) this.choose(this.shown[0]);
  },

  // `from` is the view in which it was picked, and which should keep still.
  choose(entry, look = 0, from = null) {
    // A note belongs to the contact that it was begun on.
    if (entry !== this.chosen) $("note").blur();
    Object.assign(this, { chosen: entry ?? null, look });
    this.refresh();
    for (const [name, view] of Object.entries(views)) if (entry && name !== from) view.reveal?.(entry);
  },

  chooseNearest({ offsetX, offsetY }, reach, pointsOf, from) {
    let nearest = null;
    for (const entry of this.shown) {
      pointsOf(entry).forEach(([x, y], look) => {
        const distance = Math.hypot(x - offsetX, y - offsetY);
        if (distance <= (nearest?.distance ?? reach)) nearest = { entry, look, distance };
      });
    }
    if (nearest) this.choose(nearest.entry, nearest.look, from);
    return nearest !== null;
  },

  step(by) {
    this.choose(this.shown[clamp(this.shown.indexOf(this.chosen) + by, 0, this.shown.length - 1)]);
  },

  stepLook(by) {
    const looks = this.chosen?.sightings.length;
    if (looks) this.choose(this.chosen, (this.look + by + looks) % looks);
  },

  remember() {
    undoSteps.push({ restore: checkpoint(), name: this.chosen?.name });
    if (undoSteps.length > UNDO_STEPS) undoSteps.shift();
  },

  changed() {
    store.unsaved = true;
    store.write();
    this.refresh();
  },

  judge(verdict) {
    const entry = this.chosen;
    if (!entry) return;
    const index = this.shown.indexOf(entry);
    const next = this.shown[index + 1] ?? this.shown[index - 1];
    const isLast = index === this.shown.length - 1;
    this.remember();
    entry.verdict = verdict;
    if (entry.isMark && !verdict) review.marks = review.marks.filter((mark) => mark !== entry);
    this.changed();
    // After a mark by hand the operator is reading the waterfall, which should not jump away.
    if (!this.shown.includes(entry)) this.choose(next, 0, entry.isMark ? "waterfall" : null);
    else if (verdict && !entry.isMark && !isLast) this.choose(next);
  },

  markMissed(sighting) {
    this.remember();
    const mark = Object.assign(addMark([sighting]), { verdict: "mine-like" });
    if (!FILTERS[this.filter](mark)) this.filter = "all";
    this.changed();
    this.choose(mark, 0, "waterfall");
    toast(`${mark.name} is marked as mine-like. Key 2 makes it “Other object”, and 0 removes it.`);
  },

  // By name, because marks are made anew when verdicts are read from the store.
  chooseAgain(name) {
    this.refresh();
    this.choose(this.shown.find((entry) => entry.name === name) ?? this.shown[0]);
  },

  undo() {
    const last = undoSteps.pop();
    if (!last) return toast("Nothing to undo.");
    last.restore();
    this.changed();
    this.chooseAgain(last.name);
  },

  async load(file) {
    let parsed;
    try {
      if (file.size > 64 * 2 ** 20) throw new Error("it is larger than 64 MiB");
      parsed = checkedReview(decodeText(new Uint8Array(await file.arrayBuffer())));
    } catch (error) {
      return toast(`${file.name} was not loaded: ${error.message}.`, true);
    }
    this.remember();
    const { applied, changed, foreign } = mergeReview(parsed);
    this.changed();
    this.refilter();
    const remarks = [
      `Loaded ${plural(applied, "object")}.`,
      changed && `${plural(changed, "verdict")} of yours changed; U undoes that.`,
      foreign && `${foreign} more match nothing here, and are kept for the next save.`,
    ];
    toast(remarks.filter(Boolean).join(" "), changed + foreign > 0);
  },
};

function save() {
  saveReview();
  app.refresh();
}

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
    // A key held down must not judge contacts that nobody has seen.
    [["1", "m"], (event) => event.repeat || app.judge("mine-like")],
    [["2", "o"], (event) => event.repeat || app.judge("other-object")],
    [["3", "f"], (event) => event.repeat || app.judge("false-alarm")],
    [["0", "delete", "backspace"], (event) => event.repeat || app.judge(null)],
    [["n"], () => $("note").focus()],
    [["a"], () => $("mark")?.click()],
    [["u"], () => app.undo()],
    [["["], () => views.threshold.nudge(-0.05)],
    [["]"], () => views.threshold.nudge(0.05)],
    [["h"], () => views.waterfall?.toggleMarks()],
    [["l"], () => $("map-large")?.click()],
    [["escape"], () => views.waterfall?.stopMarking()],
    [["?"], () => $("help").showModal()],
  ].flatMap(([keys, action]) => keys.map((key) => [key, action])),
);

function actionFor(event) {
  const key = event.key.toLowerCase();
  const inNote = event.target === $("note");
  if (event.isComposing || document.querySelector("dialog[open]")) return null;
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    return key === "s" ? save : key === "z" && !inNote ? KEYS.get("u") : null;
  }
  if (inNote) return key === "enter" || key === "escape" ? () => $("list").focus() : null;
  // Some keyboards need Alt for the brackets.
  if (event.altKey && !"[]".includes(key)) return null;
  if (event.target === $("threshold") && (key === "arrowleft" || key === "arrowright")) return null;
  return KEYS.get(key);
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action(event);
});

let noteBegun = false;
$("note").onfocus = () => (noteBegun = false);
$("note").oninput = () => {
  if (!noteBegun) app.remember();
  noteBegun = true;
  app.chosen.note = $("note").value;
  app.changed();
};
for (const button of $("verdicts").children) button.onclick = () => app.judge(button.dataset.verdict ?? null);
for (const button of $("filters").children) {
  button.onclick = () => {
    app.filter = button.dataset.filter;
    app.chooseAgain(app.chosen?.name);
  };
}
for (const dialog of document.querySelectorAll("dialog")) {
  $(`show-${dialog.id}`).onclick = () => dialog.showModal();
  dialog.querySelector("[data-close]").onclick = () => dialog.close();
}
$("map-large")?.addEventListener("click", ({ target }) => {
  target.setAttribute("aria-pressed", document.querySelector("main").classList.toggle("large-map"));
});
$("save").onclick = save;
$("export-csv").onclick = () => exportConfirmed("csv");
$("export-geojson").onclick = () => exportConfirmed("geojson");
$("load").onclick = () => $("load-file").click();
$("load-file").onchange = async ({ target }) => {
  if (target.files.length) await app.load(target.files[0]);
  target.value = "";
};

// The same report open in another tab has changed the verdicts.
addEventListener("storage", (event) => {
  if (event.key !== store.key) return;
  undoSteps.length = 0;
  store.read();
  app.chooseAgain(app.chosen?.name);
});
addEventListener("beforeunload", (event) => store.failed && store.unsaved && event.preventDefault());

Object.assign(views, { threshold: thresholdView(app), list: listView(app), detail: detailView(app) });
if ($("map")) views.map = mapView(app);
if ($("waterfall")) views.waterfall = waterfallView(app);
store.read();
app.refresh();
app.choose(app.shown.find(FILTERS.open) ?? app.shown[0]);
$("list").focus();
