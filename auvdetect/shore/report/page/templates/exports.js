// The confirmed contacts as they are handed on: CSV, GeoJSON and GPX, and what the operator must know before that.

// Mine-like before other objects; within each, marks by hand and then the contacts by rank.
const confirmed = () => ["mine-like", "other-object"].flatMap((verdict) => entries().filter((entry) => entry.verdict === verdict));

function rowOf(entry, index) {
  const [best] = entry.sightings;
  const values = (holder, keys) => Object.fromEntries(keys.map((key) => [key, holder[key] ?? null]));
  return {
    id: entry.name,
    verdict: entry.verdict,
    ...values(entry, ["lat", "lon", "position_error_m", "score", "length_m", "width_m", "height_m", "looks"]),
    found_by: entry.missed ? "operator" : "detector",
    stream: best.recording.name,
    ...values(best, ["side", "ping", "sample"]),
    time: isoTime(best.time),
    note: entry.note.trim(),
    ...values(best, ["x", "y"]),
    ...values(entry, ["depth_m", "chances", "change"]),
    rank: index + 1,
    ...values(entry, ["made"]),
  };
}

// Pairs of confirmed entries that are so close that they may be one object.
function doubles(sent) {
  const marks = sent.filter((entry) => entry.isMark);
  const isClose = (a, b) => a.sightings.some((seen) => b.sightings.some((own) => separationM(seen, own) <= 1.5));
  return marks.flatMap((mark, index) =>
    sent.filter((other) => !marks.slice(0, index + 1).includes(other) && isClose(mark, other)).map((other) => `${mark.name} and ${other.name}`),
  );
}

// Why the list may be less than its reader will take it for.
function exportWarnings(threshold) {
  const sent = confirmed();
  // Raising the slider hides contacts, but does not review them.
  const due = entries().filter((entry) => isListed(entry, Math.min(threshold, DATA.threshold)));
  const open = due.filter((entry) => !entry.verdict).length;
  const unplaced = sent.filter((entry) => !isPlaced(entry)).length;
  const twice = doubles(sent);
  const away = review.foreign.filter(isConfirmed);
  return [
    open && `Not reviewed, and so left out: ${open} of ${plural(due.length, "contact")}. Any of them may be a mine.`,
    unplaced && `No position: ${unplaced} of the ${sent.length} confirmed. They are listed by file and pixel or ping, and GPX cannot hold them.`,
    away.length && `Confirmed in a loaded review, but not in this report and so left out: ${plural(away.length, "object")} of ${someOf(sourcesIn(away))}.`,
    twice.length && `May be one object counted twice: ${someOf(twice)}.`,
  ].filter(Boolean);
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet runs text that starts like a formula, quoted or not.
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csvText(sent) {
  const rows = sent.map(rowOf);
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => cells.map(csvCell).join(",") + "\r\n");
  // Without the byte-order mark, Excel garbles accents.
  return "\ufeff" + lines.join("");
}

function geoJsonText(sent) {
  const features = sent.map(rowOf).map((properties) => {
    const geometry = isPlaced(properties) ? { type: "Point", coordinates: [properties.lon, properties.lat] } : null;
    return { type: "Feature", geometry, properties };
  });
  return JSON.stringify({ type: "FeatureCollection", features }, null, 1) + "\n";
}

function gpxText(sent) {
  const gpx = document.implementation.createDocument("http://www.topografix.com/GPX/1/1", "gpx");
  function add(parent, tag, text = "") {
    const made = parent.appendChild(gpx.createElementNS(gpx.documentElement.namespaceURI, tag));
    // XML has no way to write most control characters.
    made.textContent = text.replace(/[\x00-\x08\x0b-\x1f\ufffe\uffff]/g, " ");
    return made;
  }
  gpx.documentElement.setAttribute("version", "1.1");
  gpx.documentElement.setAttribute("creator", "auvdetect");
  sent.forEach((entry, index) => {
    if (!isPlaced(entry)) return;
    const point = add(gpx.documentElement, "wpt");
    point.setAttribute("lat", entry.lat.toFixed(7));
    point.setAttribute("lon", (entry.lon >= 180 ? -180 : entry.lon).toFixed(7));
    const time = entry.last_time ?? entry.sightings[0].time;
    if (known(time)) add(point, "time", isoTime(time));
    add(point, "name", entry.name);
    // Some plotters show the one, and some the other.
    const text = [`Rank ${index + 1}`, ...diversFacts(entry).map(([name, value]) => `${name.toLowerCase()}: ${value}`), entry.note.trim()];
    for (const tag of ["cmt", "desc"]) add(point, tag, text.filter(Boolean).join("; "));
    add(point, "sym", "Danger Area");
    add(point, "type", entry.verdict);
  });
  return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(gpx.documentElement)}\n`;
}

const EXPORTS = {
  csv: ["text/csv", csvText],
  geojson: ["application/geo+json", geoJsonText],
  gpx: ["application/gpx+xml", gpxText],
};

function exportView(app) {
  $("show-export").onclick = () => {
    const sent = confirmed();
    const mines = sent.filter((entry) => entry.verdict === "mine-like").length;
    $("export-count").textContent = sent.length
      ? `${plural(sent.length, "confirmed contact")}: ${mines} mine-like and ${plural(sent.length - mines, "other object")}.`
      : "Nothing to export: no contact is confirmed as mine-like or as another object yet.";
    $("export-warnings").replaceChildren(...exportWarnings(app.threshold).map((text) => element("li", {}, text)));
    for (const button of $("export-formats").children) button.disabled = !sent.length;
    $("export-gpx").disabled = !sent.some(isPlaced);
    $("export").showModal();
  };
  for (const [format, [type, textOf]] of Object.entries(EXPORTS)) {
    $(`export-${format}`).onclick = singleClick(() => {
      const [sent, name] = [confirmed(), `${DATA.stem}.confirmed.${format}`];
      download(name, type, textOf(sent));
      app.exported(sent);
      $("export").close();
      say(`${plural(format === "gpx" ? sent.filter(isPlaced).length : sent.length, "confirmed contact")} sent to your downloads as ${name}.`);
    });
  }
  $("export-print").onclick = singleClick(async () => {
    await views.divers.paintAll();
    fillDiversList(app);
    $("export").close();
    print();
  });
  // The browser's own Print command gives the same list.
  addEventListener("beforeprint", () => {
    fillDiversList(app);
    app.exported(confirmed());
  });
}
