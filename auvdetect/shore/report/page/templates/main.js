// The buttons, and the start.

function showOnMap(lon, lat) {
  if (document.querySelector("main").dataset.only === "waterfall") $("waterfall-large").click();
  views.map.showPlace(lon, lat);
}

for (const button of $("verdicts").querySelectorAll("[data-verdict], #clear")) {
  button.onclick = singleClick(() => app.judge(app.chosen, button.dataset.verdict ?? null));
}
$("next").onclick = () => app.step(1);
$("undo").onclick = () => app.undo();
$("redo").onclick = () => app.redo();
$("plain").onclick = () => app.hideMarks(!app.marksHidden);
for (const button of $("filters").children) {
  button.onclick = () => {
    app.filter = button.dataset.filter;
    app.refilter();
    app.choose(app.chosen, app.look);
  };
}
for (const button of document.querySelectorAll("[data-show]")) button.onclick = () => $(button.dataset.show).showModal();
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
for (const button of document.querySelectorAll("[data-large]")) {
  button.onclick = () => {
    const { dataset } = document.querySelector("main");
    dataset.only = dataset.only === button.dataset.large ? "" : button.dataset.large;
    for (const other of document.querySelectorAll("[data-large]")) other.setAttribute("aria-pressed", dataset.only === other.dataset.large);
  };
}
$("save").onclick = singleClick(() => app.save());
$("load").onclick = () => $("load-file").click();
$("load-file").onchange = async ({ target }) => {
  if (target.files.length) await app.load(target.files[0]);
  target.value = "";
};

// The same report open in another tab has changed the verdicts. Marks are made anew, so the chosen one goes by name.
addEventListener("storage", (event) => {
  if (event.key !== store.key) return;
  Object.assign(app, { undos: [], redos: [] });
  store.read();
  app.hold(entries().find((entry) => entry.name === app.chosen?.name));
  say("The review was changed in another tab, and this one has followed.", true);
});
addEventListener("beforeunload", (event) => store.failed && store.unsaved && event.preventDefault());

Object.assign(views, { summary: summaryView(), threshold: thresholdView(app), list: listView(app), detail: detailView(app) });
Object.assign(views, { key: { load: fillKey }, divers: diversView() });
if ($("map")) views.map = mapView(app);
if ($("waterfall")) views.waterfall = waterfallView(app);
if ($("show-finder")) finderView(app);
if (DATA.changes) changesView(app);
exportView(app);
app.update({});
store.read();
app.refresh();
app.choose(app.shown.find(FILTERS.open) ?? app.shown[0]);
$("list").focus();
// Firefox's test driver sees only what is on the window.
Object.assign(window, { $, app, review, views, DATA, RIBBON });
