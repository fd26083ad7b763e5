// What leaves the page: the browser's own store, the review file, and the exports of confirmed contacts.

const store = {
  key: `auvdetect-review-${DATA.key}`,
  unsaved: false,
  failed: false,

  write() {
    try {
      localStorage.setItem(this.key, JSON.stringify({ ...reviewDocument(), unsaved: this.unsaved }));
      this.failed = false;
    } catch {
      if (!this.failed) toast("This browser cannot keep your verdicts. Save the review before you close the page.", true);
      this.failed = true;
    }
  },

  read() {
    try {
      const text = localStorage.getItem(this.key);
      if (text === null) return;
      const parsed = checkedReview(text);
      replaceReview(parsed);
      this.unsaved = Boolean(parsed.unsaved);
    } catch (error) {
      toast(`Earlier verdicts could not be read from this browser: ${error.message}.`, true);
    }
  },
};

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function saveReview() {
  const { objects, ...head } = reviewDocument();
  const name = `${DATA.stem}.review.json`;
  download(name, "application/json", JSON.stringify({ ...head, saved: new Date().toISOString(), objects }, null, 1) + "\n");
  store.unsaved = false;
  store.write();
  toast(`${plural(objects.length, "object")} sent to your downloads as ${name}. To train from it, put it beside the recordings.`);
}

function confirmedRows() {
  return entries().filter(isConfirmed).map((entry) => {
    const [best] = entry.sightings;
    const measured = ["lat", "lon", "position_error_m", "score", "length_m", "width_m", "height_m", "looks"];
    return {
      id: entry.name,
      verdict: entry.verdict,
      ...Object.fromEntries(measured.map((key) => [key, entry[key] ?? null])),
      found_by: entry.missed ? "operator" : "detector",
      stream: best.recording.name,
      side: best.side,
      ping: best.ping,
      sample: best.sample,
      time: isoTime(best.time),
      note: entry.note,
    };
  });
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet runs text that starts like a formula, quoted or not.
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exportConfirmed(format) {
  const rows = confirmedRows();
  if (!rows.length) return toast("Nothing to export: no contact is confirmed as mine-like or as another object yet.", true);
  const name = `${DATA.stem}.confirmed.${format}`;
  if (format === "csv") {
    const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => cells.map(csvCell).join(",") + "\r\n");
    // Without the byte-order mark, Excel garbles accents.
    download(name, "text/csv", "\ufeff" + lines.join(""));
  } else {
    const features = rows.map((properties) => {
      const geometry = known(properties.lat) ? { type: "Point", coordinates: [properties.lon, properties.lat] } : null;
      return { type: "Feature", geometry, properties };
    });
    download(name, "application/geo+json", JSON.stringify({ type: "FeatureCollection", features }, null, 1) + "\n");
  }
  toast(`${plural(rows.length, "confirmed contact")} sent to your downloads as ${name}.`);
}

// A review that was edited by hand may have been saved in another encoding.
function decodeText(bytes) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
