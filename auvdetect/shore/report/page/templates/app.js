// What is listed and chosen, and the operator's actions on it.

const FILTERS = {
  all: () => true,
  open: (entry) => !entry.verdict,
  confirmed: isConfirmed,
  false: (entry) => entry.verdict === "false-alarm",
  new: (entry) => entry.change === "new",
};
const UNDO_STEPS = 50;
// A verdict that comes sooner than this after the page itself brought up a contact was meant for the one before.
const LEAST_LOOK_MS = 300;
const views = {};

const app = {
  threshold: DATA.threshold,
  filter: "all",
  shown: [],
  chosen: null,
  look: 0,
  // The contact just worked on stays listed, whatever the filter, until the operator leaves it.
  held: null,
  // Set while the chosen contact is one that the page went on to: where from, and when its picture was drawn.
  arrival: null,
  // Where in the list the last chosen contact stood.
  place: 0,
  // The last letter that acted as a shortcut, and how to take that back if it turns out to have begun a word.
  lastLetter: null,
  undos: [],
  redos: [],
  marksHidden: false,

  refresh() {
    const above = entries().filter((entry) => isListed(entry, this.threshold) || entry === this.held);
    this.shown = above.filter((entry) => FILTERS[this.filter](entry) || entry === this.held);
    $("count-contacts").textContent = above.length;
    $("count-open").textContent = above.filter(FILTERS.open).length;
    $("count-mines").textContent = above.filter((entry) => entry.verdict === "mine-like").length;
    $("save").classList.toggle("due", store.unsaved);
    for (const [id, steps] of [["undo", this.undos], ["redo", this.redos]]) {
      Object.assign($(id), { disabled: !steps.length, title: steps.at(-1)?.what ?? "" });
    }
    for (const button of $("filters").children) button.setAttribute("aria-pressed", button.dataset.filter === this.filter);
    for (const view of Object.values(views)) view.redraw();
  },

  refilter() {
    this.held = null;
    this.refresh();
    if (!this.shown.includes(this.chosen)) this.choose(this.shown[0]);
  },

  // `from` is the view in which it was picked, and which should keep still.
  choose(entry, look = 0, from = null) {
    if (entry !== this.chosen) {
      // A note belongs to the contact that it was begun on.
      $("note").blur();
      this.arrival = null;
    }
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
    this.choose(this.shown[clamp(index + by, 0, this.shown.length - 1)]);
  },

  stepLook(by) {
    const looks = this.chosen?.sightings.length;
    if (looks) this.choose(this.chosen, (this.look + by + looks) % looks);
  },

  wasShown(entry) {
    if (entry === this.chosen && this.arrival) this.arrival.shownAt ??= performance.now();
  },

  // How long the operator had had the chosen contact in view when `event` happened.
  msInView(event) {
    return this.arrival ? event.timeStamp - (this.arrival.shownAt ?? Infinity) : Infinity;
  },

  // `what` names the change that follows, for Undo to tell.
  remember(what, entry = this.chosen) {
    this.undos = [...this.undos.slice(1 - UNDO_STEPS), { restore: checkpoint(), what, entry }];
    this.redos = [];
  },

  changed() {
    store.unsaved = true;
    store.write();
    this.refresh();
  },

  // Only a key goes on to the next contact. A click stays, so a second click or a note cannot reach another.
  judge(verdict, event) {
    const entry = this.chosen;
    if (!entry) return;
    if (this.msInView(event) < LEAST_LOOK_MS) return say(`${titleOf(entry)} was not judged: it had only just appeared.`, true);
    if (entry.isMark && !verdict) return this.removeMark(entry);
    const what = `${titleOf(entry)}: ${verdict ? VERDICTS[verdict].toLowerCase() : "verdict cleared"}`;
    if (entry.verdict !== verdict) {
      this.remember(what);
      entry.verdict = verdict;
      this.held = entry;
      say(`${what}.`);
      this.changed();
    }
    // After a mark by hand the operator is reading the waterfall, which should not jump away.
    const next = this.shown[this.shown.indexOf(entry) + 1];
    if (event.type !== "keydown" || !verdict || entry.isMark || !next) return;
    this.choose(next);
    this.arrival = { from: entry, shownAt: null };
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
      this.remember("A new mark");
      entry = Object.assign(addMark([sighting]), { verdict: "mine-like" });
      say(`${titleOf(entry)} added as mine-like.`);
    }
    this.hold(entry, 0, "waterfall");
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

  // Gives a function that takes back all that is done from now on, and leaves no trace in Undo.
  bookmark() {
    const [restore, { chosen, look, undos, redos }] = [checkpoint(), this];
    return () => {
      restore();
      Object.assign(this, { undos, redos });
      this.hold(chosen, look);
      this.changed();
    };
  },

  exported(sent) {
    if (recordExported(sent)) this.changed();
  },

  hideMarks(hidden) {
    this.marksHidden = hidden;
    views.detail.hideMarks(hidden);
    views.waterfall?.redraw();
  },

  async load(file) {
    let placed;
    try {
      if (file.size > 64 * 2 ** 20) throw new Error("it is larger than 64 MiB");
      placed = placeReview(checkedReview(decodeText(new Uint8Array(await file.arrayBuffer()))));
      checkSameMission(placed);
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
