// The figures that follow the slider and the verdicts. Each is worked out here alone, and shown in every element
// whose `data-figure` names it. The rest come ready from page/summary.py.

const grouped = (number, decimals = 0) => number.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });

// Between two steps of the table, the higher threshold's clearance is all that can be claimed.
function clearanceAt(threshold) {
  const [step, text] = DATA.summary.clearances.find(([step]) => step >= threshold) ?? [threshold, "unknown"];
  return step === threshold || text === "unknown" ? text : `≥ ${text}`;
}

// Why each of the listed entries is listed.
function contactsExplained(listed, threshold) {
  const weaker = listed.filter((entry) => !entry.isMark && entry.score < threshold);
  const fresh = weaker.filter((entry) => entry.change === "new").length;
  const marks = listed.filter((entry) => entry.isMark).length;
  const others = [
    [fresh, "weaker but new"],
    [weaker.length - fresh, "weaker but reviewed"],
    [marks, "marked by hand or from a loaded review"],
  ].filter(([count]) => count);
  const parts = [[listed.length - weaker.length - marks, `at the threshold of ${threshold.toFixed(2)}`], ...others];
  const hidden = entries().length - listed.length;
  return `${parts.map(([count, why]) => `${grouped(count)} ${why}`).join(", ")}; ${grouped(hidden)} more under the threshold`;
}

// As `auvdetect detect --contacts` counts them.
function alarmRate(threshold) {
  if (DATA.from_modem) return "unknown";
  if (!DATA.summed_searched_m2) return "no seabed was searched";
  const inside = review.contacts.filter(({ searched_score }) => known(searched_score) && searched_score >= threshold).length;
  const perKm2 = (inside * 1e6) / DATA.summed_searched_m2;
  const sum = `${grouped(inside)} at the threshold in searched seabed, over ${grouped(DATA.summed_searched_m2)} m² summed over passes`;
  return `${grouped(perKm2, perKm2 < 100 ? 1 : 0)} contacts per km² searched: ${sum}`;
}

function showFigures(listed, threshold) {
  const figures = {
    threshold: threshold.toFixed(2),
    contacts: grouped(listed.length),
    explained: contactsExplained(listed, threshold),
    open: grouped(listed.filter((entry) => !entry.verdict).length),
    mines: grouped(listed.filter((entry) => entry.verdict === "mine-like").length),
    alarms: alarmRate(threshold),
    clearance: clearanceAt(threshold),
    subtitle: DATA.summary.subtitle,
    notSearched: DATA.summary.not_searched,
  };
  for (const place of document.querySelectorAll("[data-figure]")) place.textContent = figures[place.dataset.figure];
}
