// What has changed since the baseline: the picture from before, and the list of all that is new or gone.

const NO_WATERFALL = { tiles: [], poses: [] };

// Both pictures of a pair are turned the same way, so that their shadows can be compared.
function paintChange(canvas, chip, side, across, down, options) {
  return paintObject(canvas, { chip, side, recording: NO_WATERFALL }, across, down, options);
}

const DOUBTS = {
  "not searched": "the other survey did not search this place well",
  "no coverage": "the other survey does not say what it searched",
  "weak candidate": "the other survey has only a weaker echo here",
  "looks different": "the other survey has an object here, but its size, picture or exact place differs",
  "near threshold": "the other survey kept no weak echoes, and may have had one here",
  "not aligned": "the surveys could not be aligned",
  "position in doubt": "the other survey has an object nearby, which may be another",
  "not told aboard": "the vehicle cannot tell",
  "no position": "it has no position",
  "not compared": "only contacts at the starting threshold were compared with the baseline",
};

function changeOf({ change, reason }) {
  return change === "unknown" ? `unknown, so it may be new: ${DOUBTS[reason] ?? reason ?? "no reason is given"}` : change;
}

function changesView(app) {
  const PAGE = 40;
  const SIZE = [230, 148];

  function figure(chip, caption) {
    const canvas = element("canvas");
    paintChange(canvas, chip, "starboard", ...SIZE);
    return element("figure", {}, canvas, element("figcaption", {}, caption));
  }

  // An object of the baseline alone is no contact here, so it has only a place.
  function row(item) {
    const contact = item.seen_in === "baseline" ? null : review.contacts.find(({ id }) => id === item.id);
    function show() {
      $("changes").close();
      if (contact) app.hold(contact);
      else showOnMap(item.lon, item.lat);
    }
    return element("article", {},
      figure(item.before, "Before"),
      figure(item.after, "After"),
      element("div", {},
        element("h3", {}, `${contact ? titleOf(contact) : `Baseline's contact ${item.id}`} · ${item.change}`),
        element("p", {}, DOUBTS[item.reason] ?? ""),
        element("p", {}, isPlaced(item) ? decimalDegrees(item) : "No position"),
        element("p", {}, sizesOf(item)),
        element("button", { onclick: show, disabled: !contact && !isPlaced(item) }, contact ? "Review" : "Show on the map")));
  }

  function more() {
    const count = $("changes-rows").childElementCount;
    $("changes-rows").append(...DATA.changes.slice(count, count + PAGE).map(row));
    $("changes-more").hidden = count + PAGE >= DATA.changes.length;
  }
  $("changes-more").onclick = more;
  $("show-changes").onclick = () => {
    $("changes-rows").replaceChildren();
    more();
    $("changes").showModal();
  };
}
