// The page as `auvdetect watch` serves it: it asks for news each second, and shows the dive's status over the report.

const ASK_EVERY_MS = 1000;
const PATIENCE_MS = 10000;
const PIECES_A_REQUEST = 200;
const VEHICLE_COLOUR = "#ffffff";
const STALE_COLOUR = "#ff5d73";

// Throws unless the answer is good. The error has the `status` of an answer that was not.
async function fetchJson(address, options = {}) {
  const answer = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  if (!answer.ok) throw Object.assign(new Error(await answer.text()), { status: answer.status });
  return answer.json();
}

// The strip of facts and alarms, and the vehicle and its route on the map.
function statusView() {
  const title = document.title;
  let status = { facts: [], alarms: [], vehicle: null, route: [], planned: [] };

  function show(latest, ownAlarms, isCutOff) {
    status = { ...(latest ?? status), ...(isCutOff && { is_stale: true }) };
    const facts = isCutOff ? status.facts.slice(1) : status.facts;
    $("live-facts").replaceChildren(...facts.map((fact) => element("div", { title: fact[1] }, ...termsOf([fact]))));
    const alarms = [...ownAlarms, ...status.alarms];
    if ($("alarms").textContent !== alarms.join("")) $("alarms").replaceChildren(...cellsOf("li", alarms));
    $("live").classList.toggle("stale", Boolean(status.is_stale));
    document.title = (alarms.length ? "ALARM · " : "") + title;
    views.map?.refit();
  }

  function drawOnMap(context, toScreen) {
    for (const [lines, dashes, width] of [[status.planned, [3, 5], 1.2], [[status.route], [], 2]]) {
      context.beginPath();
      for (const line of lines) line.forEach((place, index) => context[index ? "lineTo" : "moveTo"](...toScreen(project(...place))));
      context.setLineDash(dashes);
      strokeWithHalo(context, ROUTE_COLOUR, width);
    }
    if (!status.vehicle) return;
    const { lon, lat, heading_deg, age } = status.vehicle;
    const [x, y] = toScreen(project(lon, lat));
    const colour = status.is_stale ? STALE_COLOUR : VEHICLE_COLOUR;
    context.save();
    context.translate(x, y);
    context.rotate((heading_deg ?? 0) * RADIANS);
    context.beginPath();
    if (known(heading_deg)) for (const corner of [[0, -12], [7, 9], [0, 5], [-7, 9], [0, -12]]) context.lineTo(...corner);
    else context.arc(0, 0, 7, 0, 2 * Math.PI);
    strokeWithHalo(context, colour, 1.5);
    Object.assign(context, { fillStyle: colour }).fill();
    context.restore();
    const isOnRight = x > $("map").clientWidth / 2;
    label(context, age ? `vehicle, ${age}` : "vehicle", x + (isOnRight ? -14 : 14), y - 10, VEHICLE_COLOUR, isOnRight ? "right" : "left");
  }

  function places() {
    const vehicle = status.vehicle ? [[status.vehicle.lon, status.vehicle.lat]] : [];
    return [...vehicle, ...status.route, ...status.planned.flat()].map((place) => project(...place));
  }
  return { show, drawOnMap, places };
}

// Brings DATA up to an outline from live/pieces.py. Only the pieces that are not held yet are fetched.
function dataFollower() {
  let held = new Map();
  let hasChosenMode = false;
  $("map-mode")?.addEventListener("change", () => (hasChosenMode = true));

  function filled(value, listOf) {
    if (Array.isArray(value)) return value.map((item) => filled(item, listOf));
    if (value === null || typeof value !== "object") return value;
    return value.pieces ? value.pieces.flatMap(listOf) : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, filled(item, listOf)]));
  }

  // Gives false if the server has moved on, so that a newer outline is needed.
  async function fetchMissing(names) {
    for (let missing; (missing = names.filter((name) => !held.has(name))).length; ) {
      const pieces = Object.entries(await fetchJson(`pieces?names=${missing.slice(0, PIECES_A_REQUEST)}`));
      for (const [name, piece] of pieces) if (piece) held.set(name, piece);
      if (pieces.some(([, piece]) => !piece)) return false;
    }
    return true;
  }

  function apply(parts) {
    const [before, wasEmpty] = [new Set(review.contacts), !review.contacts.length];
    parts.contacts.forEach((contact, index) => (contact.rank = index + 1));
    if (app.threshold === DATA.threshold) app.threshold = parts.threshold;
    if (parts.map?.pd.length && !hasChosenMode) $("map-mode").value = "pd";
    app.update(parts);
    app.placeStrays();
    for (const filter of ["new", "unknown"]) $("filters").querySelector(`[data-filter=${filter}]`).hidden = !hasChanges();
    const fresh = review.contacts.filter((entry) => !before.has(entry) && !entry.verdict);
    if (fresh.length && !wasEmpty) say(`Just in: ${someOf(fresh.map(titleOf))}.`);
    if (wasEmpty && !app.chosen) app.choose(app.shown.find(FILTERS.open) ?? app.shown[0]);
  }

  return async (outline) => {
    const names = [];
    filled(outline, (name) => names.push(name));
    held = new Map(names.filter((name) => held.has(name)).map((name) => [name, held.get(name)]));
    if (!(await fetchMissing(names))) return false;
    const parts = filled(outline, (name) => held.get(name));
    // Or the map would blink while they are decoded.
    await Promise.all((parts.map?.pd ?? []).map((tile) => overlayPicture(tile, PD_COLOURS).decoding));
    apply(parts);
    return true;
  };
}

// Keeps the verdicts and the server's review file alike. Another browser may be giving verdicts too.
function verdictKeeper() {
  const address = `review?stem=${DATA.stem}`;
  const judgement = ({ verdict, note, sightings: [{ stream, side, ping, sample }] }) => JSON.stringify([verdict, note, stream, side, ping, sample]);
  // The file as this page last saw it, and the text of the review that it is known to hold.
  let [revision, inFile, written] = [null, null, null];

  // What was changed here since then overrules the file, and the file overrules the rest.
  function merge(text) {
    const [theirs, own] = [checkedReview(text), reviewDocument()];
    const changedHere = own.objects.filter((item) => (inFile ? !inFile.has(judgement(item)) : store.unsaved));
    const heldHere = new Set(own.objects.map(judgement));
    const isWithdrawn = (item) => inFile.has(judgement(item)) && !heldHere.has(judgement(item));
    if (inFile) replaceReview({ ...theirs, objects: theirs.objects.filter((item) => !isWithdrawn(item)) });
    else mergeReview(placeReview(theirs));
    mergeReview(placeReview({ ...own, objects: changedHere }));
    inFile = new Set(theirs.objects.map(judgement));
    const merged = reviewDocument();
    const isAsMany = ["objects", "exported"].every((list) => merged[list].length === theirs[list].length);
    const isAsInFile = isAsMany && merged.objects.every((item) => inFile.has(judgement(item)));
    written = isAsInFile ? JSON.stringify(merged) : null;
    Object.assign(app, { undos: [], redos: [] });
    store.unsaved = !isAsInFile;
    store.write();
    app.choose(entries().find((entry) => entry.name === app.chosen?.name), app.look);
  }

  return async ({ review_revision }) => {
    if (!revision || review_revision !== revision) {
      const file = await fetchJson(address);
      if (file.text !== null) merge(file.text);
      else [inFile, written] = [new Set(), JSON.stringify({ ...reviewDocument(), exported: [], objects: [] })];
      revision = file.revision;
    }
    const own = reviewDocument();
    const body = JSON.stringify(own);
    if (body === written || (revision === "none" && !own.objects.length)) return;
    ({ revision } = await fetchJson(address, { method: "PUT", headers: { "If-Match": revision }, body }));
    [inFile, written] = [new Set(own.objects.map(judgement)), body];
    if (JSON.stringify(reviewDocument()) !== body) return;
    store.unsaved = false;
    store.write();
    app.refresh();
  };
}

async function followDive() {
  const [takeOutline, keepVerdicts] = [dataFollower(), verdictKeeper()];
  let [version, answeredAt, verdictAlarms] = [null, Date.now(), []];
  // It runs by itself, so that the alarm does not wait for a request to time out.
  setInterval(() => {
    const seconds = Math.round((Date.now() - answeredAt) / 1000);
    if (seconds < 5) return;
    const since = seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
    const silent = `This page has had no news from auvdetect watch for ${since}. All that is shown is at least as old`;
    views.live.show(null, [silent, ...(store.unsaved ? ["The latest verdicts are in this browser alone. Start watch again, or save the review"] : [])], true);
  }, ASK_EVERY_MS);

  async function ask() {
    const answer = await fetchJson(`status?have=${version}`);
    const { outline } = answer;
    // Another mission has its own verdicts, and the first position brings the map.
    if (outline && (outline.key !== DATA.key || !outline.map !== !DATA.map)) {
      if (version && outline.key !== DATA.key) await keepVerdicts({}).catch(saveReview);
      return location.reload();
    }
    views.live.show(answer.status, verdictAlarms, false);
    if (outline && !(await takeOutline(outline))) return;
    answeredAt = Date.now();
    if (!answer.version) return;
    version = answer.version;
    $("save").title = `Ctrl+S. Verdicts are also written to ${answer.review_file}`;
    try {
      await keepVerdicts(answer);
      verdictAlarms = [];
    } catch (error) {
      if (error.status !== 409) verdictAlarms = [`Verdicts are in this browser alone, and not in ${answer.review_file}: ${error.message}`];
    }
  }

  for (;;) {
    // The alarm above tells the operator.
    await ask().catch((error) => console.warn(error));
    await new Promise((done) => setTimeout(done, ASK_EVERY_MS));
  }
}

views.live = statusView();
followDive();
