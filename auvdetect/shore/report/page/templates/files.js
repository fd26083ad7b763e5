// Where the verdicts are kept: the browser's own store, and the review file.

const store = {
  key: `auvdetect-review-${DATA.key}`,
  unsaved: false,
  failed: false,

  write() {
    try {
      localStorage.setItem(this.key, JSON.stringify({ ...reviewDocument(), unsaved: this.unsaved }));
      this.failed = false;
    } catch {
      if (!this.failed) ask("This browser cannot keep your verdicts", ["Save the review before you close the page."]);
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
      say(`Earlier verdicts could not be read from this browser: ${error.message}.`, true);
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
  say(`${plural(objects.length, "object")} sent to your downloads as ${name}. To train from it, put it beside the recordings.`);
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
