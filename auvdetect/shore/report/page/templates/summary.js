// The parts of the heading, the banner and the Summary that page/summary.py has put into words.

const cellsOf = (tag, texts) => texts.map((text) => element(tag, {}, text));
const factRow = ([label, text]) => element("tr", {}, element("th", {}, label), element("td", {}, text));
const tableRows = (rows) => rows.map((row, index) => element("tr", {}, ...cellsOf(index ? "td" : "th", row)));

function summaryView() {
  const BANNER_LETTERS = 300;

  function gapRow([kind, size, lon, lat]) {
    function show() {
      $("summary").close();
      showOnMap(Number(lon), Number(lat));
    }
    const button = element("button", { className: "link", onclick: show }, "Show");
    return element("tr", {}, ...cellsOf("td", [kind, size, `${lat}, ${lon}`, button]));
  }

  function load() {
    const { problems, headline, facts, task, gaps, areas, recordings, decisions } = DATA.summary;
    const parts = {
      headline: headline.map((fact) => element("div", {}, ...termsOf([fact]))),
      warnings: cellsOf("li", problems),
      "summary-facts": facts.map(factRow),
      task: task.map(factRow),
      gaps: gaps.map(gapRow),
      areas: tableRows(areas),
      recordings: tableRows(recordings),
      decisions: decisions.map((row) => element("tr", {}, ...cellsOf("td", row))),
    };
    for (const [id, children] of Object.entries(parts)) $(id).replaceChildren(...children);
    for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !DATA.summary[part.dataset.needs].length;

    const text = problems.join(" · ");
    const start = text.length > BANNER_LETTERS ? `${text.slice(0, BANNER_LETTERS)}… Click for all.` : text;
    $("problems").replaceChildren(element("b", {}, `${plural(problems.length, "warning")}: `), start);
  }
  return { load };
}
