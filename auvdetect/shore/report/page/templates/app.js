// What is listed and chosen, and the operator's actions on it.

const FILTERS = {
  all: () => true,
  open: (entry) => !entry.verdict,
  confirmed: isConfirmed,
  false: (entry) => entry.verdict === "false-alarm",
  new: (entry) => entry.change === "new",
  unknown: (entry) => entry.change === "unknown",
};
const UNDO_STEPS = 50;
// A view may have `load`, for when DATA has changed; `redraw`; and `reveal`, for when an entry is chosen.
const views = {};

const app = {
  threshold: DATA.threshold,
  filter: "all",
  // The entries that the threshold lets through, and those of them that the filter does too.
  listed: [],
  shown: [],
  chosen: null,
  look: 0,
  // The contact just worked on stays listed, whatever the filter, until the operator leaves it.
  held: null,
  // Where in the list the last chosen contact stood.
  place: 0,
  undos: [],
  redos: [],
  marksHidden: false,

  // Replaces some keys of DATA while the operator works. The verdicts, the chosen contact and each view's place stay.
  update(parts) {
    Object.assign(DATA, parts);
    layOutRibbon();
    const gone = takeContacts();
    applyExportedIds();
    for (const view of Object.values(views)) view.load?.();
    if (gone.length) this.rehome(gone);
    if (entries().includes(this.chosen)) this.look = Math.min(this.look, this.chosen.sightings.length - 1);
    else if (this.chosen) this.choose(null);
    this.refresh();
  },

  // The verdicts on contacts that have merged or gone pass to what now stands there, as those of a loaded review do.
  rehome(gone) {
    // The earlier steps speak of entries that are no more.
    this.undos = [];
    this.remember(`Verdicts passed on from ${someOf(gone.map(titleOf))}`, null);
    const remarks = remarksOn(passOn(gone.map(storedObject)));
    store.write();
    say(`${this.undos[0].what}.`, true);
    if (remarks.length) ask(this.undos[0].what, remarks);
  },

  // Verdicts that were read before their contacts had come are held apart, until those are there.
  placeStrays() {
    const [marks, foreign] = [review.marks, review.foreign];
    if (!marks.length && !foreign.length) return;
    Object.assign(review, { marks: [], foreign: [] });
    const { objects, matched } = placeObjects(marks.map(storedObject), true);
    // Two verdicts that were kept apart stay so.
    const found = marks.filter((_, index) => matched.has(objects[index]) && !isReviewed(matched.get(objects[index])));
    passOn([...found.map(storedObject), ...foreign]);
    review.marks = [...marks.filter((mark) => !found.includes(mark)), ...review.marks];
    if (found.length || review.foreign.length < foreign.length) Object.assign(this, { undos: [], redos: [] });
    if (found.includes(this.chosen)) this.choose(null);
    this.refresh();
  },

  refresh() {
    this.listed = entries().filter((entry) => isListed(entry, this.threshold));
    this.shown = entries().filter((entry) => entry === this.held || (isListed(entry, this.threshold) && FILTERS[this.filter](entry)));
    showFigures(this.listed, this.threshold);
    $("save").classList.toggle("due", store.unsaved);
    for (const [id, steps] of [["undo", this.undos], ["redo", this.redos]]) {
      Object.assign($(id), { disabled: !steps.length, title: steps.at(-1)?.what ?? "" });
    }
    for (const button of $("filters").children) button.setAttribute("aria-pressed", button.dataset.filter === this.filter);
    for (const view of Object.values(views)) view.redraw?.();
  },

  refilter() {
    this.held = null;
    this.refresh();
    if (!this.shown.includes(this.chosen)) this.choose(this.shown[0]);
  },

  // `from` is the view in which it was picked, and which should keep still.
  choose(entry, look = 0, from = null) {
    // A note belongs to the contact that it was begun on.
    if (entry !== this.chosen && document.activeElement === $("note")) $("list").focus();
    if (entry !== this.held) this.held = null;
    Object.assign(this, { chosen: entry ?? null, look });
    this.refresh();
    if (entry) this.place = Math.max(this.shown.indexOf(entry), 0);
    for (const [name, view] of Object.entries(views)) if (entry && name !== from) view.reveal?.(entry);
  },

  // Chooses an entry even if the filter or the threshold would hide it.
  hold(entry, look = 0, from = null) {
    this.held = entry;
    this.choose(entry, look, from);
  },

  chooseNearest([pointX, pointY], reach, pointsOf, from) {
    let nearest = null;
    for (const entry of this.shown) {
      pointsOf(entry).forEach(([x, y], look) => {
        const distance = Math.hypot(x - pointX, y - pointY);
        if (distance <= (nearest?.distance ?? reach)) nearest = { entry, look, distance };
      });
    }
    if (nearest) this.choose(nearest.entry, nearest.look, from);
    return nearest !== null;
  },

  step(by) {
    const index = this.chosen ? this.shown.indexOf(this.chosen) : this.place - (by > 0);
    const isAtEnd = this.chosen && index === (by > 0 ? this.shown.length - 1 : 0);
    if (isAtEnd) say(`${titleOf(this.chosen)} is the ${by > 0 ? "last" : "first"} in the list.`);
    this.choose(this.shown[clamp(index + by, 0, this.shown.length - 1)]);
  },

  stepLook(by) {
    const looks = this.chosen?.sightings.length;
    if (looks) this.choose(this.chosen, (this.look + by + looks) % looks);
  },

  // `what` names the change that follows, for Undo to tell.
  remember(what, entry = this.chosen) {
    this.undos = [...this.undos.slice(1 - UNDO_STEPS), { restore: checkpoint(), what, entry }];
    this.redos = [];
    return this.undos.at(-1);
  },

  changed() {
    store.unsaved = true;
    store.write();
    this.refresh();
  },

  // The page stays on the contact, so that the verdict is seen, and a second key or click cannot reach another.
  judge(entry, verdict) {
    if (entry.isMark && !verdict) return this.removeMark(entry);
    if (entry.verdict === verdict) return say(`${titleOf(entry)} ${verdict ? `is ${verdictWords(verdict)} already` : "has no verdict"}.`);
    const what = `${titleOf(entry)}: ${verdict ? VERDICTS[verdict].toLowerCase() : "verdict cleared"}`;
    this.remember(what, entry);
    entry.verdict = verdict;
    this.held = entry;
    say(`${what}.`);
    this.changed();
  },

  // Nothing is chosen afterwards, so there is nothing for a second click or key to hit.
  removeMark(mark) {
    this.remember(`${titleOf(mark)} removed`);
    review.marks = review.marks.filter((other) => other !== mark);
    say(`${titleOf(mark)} removed.`);
    this.choose(null);
    this.changed();
  },

  async markMissed(sighting) {
    const near = entryNear(sighting);
    let entry = near?.entry;
    if (near && !near.surely) {
      const lines = [`It lies ${metres(near.apart)} m from here. One object should be on the list once.`];
      const answer = await ask(`Is this ${titleOf(entry)}?`, lines, ["The same object", "Another object", "Cancel"]);
      if (answer === "Another object") entry = null;
      else if (answer !== "The same object") return;
    }
    if (entry && isConfirmed(entry)) say(`That is ${titleOf(entry)}, which is confirmed already. No mark was added.`);
    else if (entry) {
      this.remember(`${titleOf(entry)}: mine-like`, entry);
      entry.verdict = "mine-like";
      say(`That is ${titleOf(entry)}, now mine-like. No mark was added.`);
    } else {
      const step = this.remember(`Mark ${unusedName("M")} added`);
      entry = step.entry = Object.assign(addMark([sighting]), { verdict: "mine-like" });
      say(`${titleOf(entry)} added as mine-like.`);
    }
    this.hold(entry, entry === near?.entry ? near.look : 0, "waterfall");
    this.changed();
  },

  // Moves the last step of the list named `from` to the one named `to`.
  travel(from, to, verb) {
    const step = this[from].at(-1);
    if (!step) return say(`Nothing to ${from.slice(0, -1)}.`);
    this[from] = this[from].slice(0, -1);
    this[to] = [...this[to], { ...step, restore: checkpoint() }];
    step.restore();
    applyExportedIds();
    say(`${verb}: ${step.what}.`);
    this.hold(entries().includes(step.entry) ? step.entry : null);
    this.changed();
  },

  undo() {
    this.travel("undos", "redos", "Undone");
  },

  redo() {
    this.travel("redos", "undos", "Redone");
  },

  exported(sent) {
    if (recordExported(sent)) this.changed();
  },

  hideMarks(hidden) {
    this.marksHidden = hidden;
    $("plain").setAttribute("aria-pressed", hidden);
    views.detail.paint();
    views.waterfall?.redraw();
  },

  async load(file) {
    let placed;
    try {
      if (file.size > 64 * 2 ** 20) throw new Error("it is larger than 64 MiB");
      const parsed = checkedReview(decodeText(new Uint8Array(await file.arrayBuffer())));
      checkSameMission(parsed);
      placed = placeReview(parsed);
    } catch (error) {
      say(`${file.name} was not loaded.`, true);
      return ask(`${file.name} was not loaded`, [`Nothing has changed, because ${error.message}.`]);
    }
    this.remember(`Loading ${file.name}`);
    const tally = mergeReview(placed);
    this.changed();
    this.refilter();
    const [text, remarks] = [`Loaded ${plural(tally.applied, "object")}`, remarksOn(tally)];
    say(`${text}.`);
    if (remarks.length) ask(text, remarks);
  },

  save() {
    saveReview();
    this.refresh();
  },
};
