"""What the page shows, and that it can be used, on each screen."""

from dataclasses import replace

import numpy as np
import pytest

from auvdetect.detect.coverage.reasons import MEANINGS
from auvdetect.shore.report.assembly.seabed import seabed_of
from tests.shore import synthetic
from tests.shore.browser import both_browsers, every_size, everywhere, screens
from tests.shore.synthetic import as_journal, lon_lat, on_waterfall

SEARCHED = [36, 80, 107]


def has_colour(image, colour):
    return (np.abs(image - colour) < 6).all(axis=2)


def map_places(tab):
    """A function from metres east and north to a point of the map, found from the searched seabed as it is drawn."""
    searched = np.argwhere(has_colour(tab.picture("#map"), SEARCHED))
    (top, left), (bottom, right) = searched.min(axis=0), searched.max(axis=0)
    scale = (right - left) / 100
    assert (bottom - top) / scale == pytest.approx(68, rel=0.03)
    return lambda east_m, north_m: (left + east_m * scale, top + (39 - north_m) * scale)


def is_whole(tab, selector):
    """On the screen, with none of its content cut off."""
    box = tab.box(selector)
    width, height = tab.run("[innerWidth, innerHeight]")
    on_screen = min(box["left"], box["top"]) >= 0 and box["right"] <= width and 0 < box["bottom"] <= height
    return on_screen and tab.of(
        selector, "it.scrollWidth <= it.clientWidth + 1 && it.scrollHeight <= it.clientHeight + 1"
    )


@everywhere
def test_a_place_on_the_map_can_be_read_in_full_and_a_contact_chosen_from_it(show):
    tab = show()
    at = map_places(tab)
    for east_m, north_m, state in [
        (70, 20, "Searched; another pass: lost pings"),
        (30, 20, "Searched"),
        (-8, 20, "Not searched: outside the swath"),
        (72, 34, "Not searched: lost pings"),
    ]:
        tab.click("#map", at(east_m, north_m))
        assert tab.text("#map-readout p:last-child") == state
    assert is_whole(tab, "#map-readout")

    tab.run("navigator.clipboard.writeText = async (text) => (window.copied = text), 0")
    tab.click("#map-copy")
    copied = tab.run("window.copied")
    assert copied in tab.text("#map-readout")
    assert [float(part) for part in copied.split(",")][::-1] == pytest.approx(lon_lat(72, 34), abs=1e-5)

    tab.click("#map", at(70, -25))
    assert tab.text("#detail-name") == "Contact 3"
    parts = ["body", "header", "#chip", "#facts", "#verdicts", "#row-3", "#legend"]
    parts += [f"#{panel} > .bar" for panel in ("map-panel", "waterfall-panel", "detail-body")]
    assert [part for part in parts if not is_whole(tab, part)] == []


@screens("tablet")
def test_a_pinch_zooms_the_map_and_the_waterfall(show):
    tab = show()
    before = has_colour(tab.picture("#map"), SEARCHED).mean(), tab.box("#ribbon")["width"]
    tab.pinch("#map", 0.5)
    tab.pinch("#waterfall-scroll", 3)
    assert has_colour(tab.picture("#map"), SEARCHED).mean() == pytest.approx(before[0] / 4, rel=0.25)
    assert tab.box("#ribbon")["width"] == pytest.approx(3 * before[1], rel=0.05)
    assert tab.run("visualViewport.scale") == 1


@both_browsers
def test_readouts_and_corners_follow_a_view_that_moves_under_a_still_pointer(show):
    tab = show()
    tab.move(*tab.point("#waterfall-scroll", on_waterfall(tab, 30, 20)))
    assert tab.text("#waterfall-readout").startswith(("Ping 299, port", "Ping 300, port"))
    tab.press("ArrowDown")
    assert "north.xtf" in tab.text("#waterfall-readout")

    tab.move(*tab.point("#map", (20, 20)))
    before = tab.text("#map-readout")
    tab.run("$('map-in').click()")
    assert tab.text("#map-readout") != before

    assert tab.of("#waterfall", "it.ariaLabel") == "Waterfall, from Port to Starboard"
    tab.run("$('waterfall-in').click(), $('waterfall-in').click()")
    for key, side in [("ArrowDown", "Starboard"), ("ArrowUp", "Port")]:
        tab.press(key)
        assert tab.of("#waterfall", "it.ariaLabel") == f"Waterfall, from {side} to {side}"


@both_browsers
def test_the_waterfall_tints_all_that_was_not_searched_and_nothing_else(show, tmp_path):
    """Also where no record speaks of the seabed, and where the altitude changes within a record."""
    mission = synthetic.mission(tmp_path, names=("a.xtf",), objects=[])
    (part,) = mission.recordings
    coverage = [record for record in part.coverage if (record.first_ping, record.side) != (200, "port")]
    track = [replace(point, altitude_m=9.0 if point.ping == 333 else 3.0) for point in part.track]
    tab = show(replace(mission, recordings=[replace(part, coverage=coverage, track=track)]))
    places = {(22, -1.5): True, (22, -10): False, (22, -29.5): True, (25, 15): True, (18, 15): False, (33, -7): True}
    on_waterfall(tab, 27, 0)
    tab.wait("RIBBON.tiles[0].inView?.ready")
    for (east_m, north_m), tinted in places.items():
        x, y = map(round, on_waterfall(tab, east_m, north_m))
        red, _, blue = tab.run(f"[...$('waterfall').getContext('2d').getImageData({x}, {y}, 1, 1).data]")[:3]
        assert (blue > 0.6 * red) == tinted, (east_m, north_m)
        tab.move(*tab.point("#waterfall-scroll", (x, y)))
        assert ("Not searched" in tab.text("#waterfall-readout")) == tinted


@every_size
def test_the_picture_is_large_marks_its_object_and_has_room_for_the_shadow(show, tmp_path):
    mission = synthetic.mission(tmp_path, names=("a.xtf",), objects=synthetic.OBJECTS[:1])
    (part,) = mission.recordings
    # At 12 m out and 3 m up, an object 1.5 m high throws a shadow of 12 m.
    tall = [replace(seen, height_m=1.5) for seen in part.detections]
    tab = show(replace(mission, recordings=[replace(part, detections=tall)]))
    tab.wait("$('chip').width === $('chip').clientWidth")
    image = tab.picture("#chip")
    assert image.shape[0] > 230 and image.shape[1] > 480
    echo = np.argwhere((image[:-30] > (250, 240, 210)).all(axis=2))
    marker = np.argwhere(has_colour(image, [108, 184, 240]))
    assert (marker.min(axis=0) + marker.max(axis=0)) / 2 == pytest.approx(np.median(echo, axis=0), abs=4)
    pixels_per_m = np.ptp(np.percentile(echo[:, 0], [2, 98])) / 0.8
    assert (image.shape[1] - np.median(echo[:, 1])) / pixels_per_m > 13

    buttons = tab.box("#verdicts")
    tab.page.fill("#note", "A long note, of many words. " * 7)
    assert is_whole(tab, "#note")
    tab.page.fill("#note", "A long note, of many words. " * 90)
    assert is_whole(tab, "#facts") and tab.box("#verdicts") == buttons


def test_no_score_position_or_title_is_cut_off(show, tmp_path):
    title = "Approaches to the outer harbour, second dive of the April survey"
    tab = show(synthetic.mission(tmp_path, title=title, problems=["A long warning. " * 15]))
    tab.press("2")
    texts = "h1, h2, .name p, .row > div, .row p:not(.aside), .bar, .tabs, dd, #verdicts, #problems, #keys-go"
    for width, height in [(1366, 768), (1024, 768), (768, 1024)]:
        tab.page.set_viewport_size({"width": width, "height": height})
        tab.settle()
        cut = f"[...document.querySelectorAll('{texts}')].filter((it) => it.scrollWidth > it.clientWidth + 1)"
        assert tab.run(f"{cut}.map((it) => it.textContent)") == [], width
        assert is_whole(tab, "body") and is_whole(tab, "#detail-body")


@both_browsers
def test_the_waterfall_keeps_its_place_when_a_view_is_made_large(show):
    tab = show()
    on_waterfall(tab, 80, 0)
    middle = "(it.scrollTop + it.clientHeight / 2) / it.scrollHeight"
    place = tab.of("#waterfall-scroll", middle)
    for button in ("#waterfall-large", "#waterfall-large", "#map-large", "#map-large"):
        tab.click(button)
        if tab.box("#waterfall")["width"]:
            assert tab.of("#waterfall-scroll", middle) == pytest.approx(place, abs=0.003)


def test_the_chosen_look_is_in_the_middle_of_the_waterfall(show):
    tab = show()
    tab.click("#plain")
    for key in ("ArrowDown", "ArrowDown", "Home", "ArrowRight"):
        tab.press(key)
        tab.wait("tileOf(app.chosen.sightings[app.look].recording, app.chosen.sightings[app.look].ping).inView?.ready")
        image = tab.picture("#waterfall")
        assert (image[len(image) // 2 - 2 : len(image) // 2 + 2, :, 2] > 160).all(axis=0).sum() > 4
    assert "north.xtf" in tab.text("#facts")


def test_a_file_is_found_by_its_name(show, tmp_path):
    mission = synthetic.mission(tmp_path)
    empty = replace(mission.recordings[0], stream="East 7.xtf", fingerprint="7", detections=[])
    tab = show(replace(mission, recordings=[*mission.recordings, empty]))
    tab.click("#show-finder")
    tab.type("east")
    assert tab.text("#finder-rows").split() == ["East", "7.xtf", "0", "contacts"]
    tab.click("#finder-rows button")
    tab.move(0, 0)
    assert "East 7.xtf" in tab.text("#waterfall-readout")
    tab.click("[data-filter=confirmed]")
    tab.press("/")
    tab.type("nor")
    assert tab.text("#finder-rows").split() == ["north.xtf", "2", "contacts"]
    tab.press("Enter")
    assert "north.xtf" in tab.text("#facts") and tab.work() == {}


def test_the_key_says_what_each_reason_means_and_copes_with_a_new_one(show, tmp_path):
    mission = synthetic.mission(tmp_path)
    south, north = mission.recordings
    odd = replace(south, coverage=[replace(south.coverage[0], reason="constructor"), *south.coverage[1:]])
    tab = show(replace(mission, recordings=[odd, north], seabed=seabed_of(synthetic.coverage_of([odd, north]))))
    tab.click("#legend")
    assert all(words in tab.text("#key") for words in (MEANINGS["nadir"], MEANINGS["lost pings"], "does not know"))


def test_a_panel_with_nothing_to_show_takes_no_room(show, tmp_path):
    tab = show(as_journal(synthetic.mission(tmp_path)))
    tab.wait("$('chip').width === $('chip').clientWidth")
    assert tab.picture("#chip").std() > 30
    assert "No waterfall" in tab.text("#status") and tab.box("#map")["height"] > 500

    mission = synthetic.mission(tmp_path, names=("a.png",), objects=[])
    tab = show(replace(mission, recordings=[replace(mission.recordings[0], coverage=[], track=[])]), "image.html")
    assert "No map" in tab.text("#status") and tab.box("#waterfall")["height"] > 500
    tab.press("1", "ArrowDown", "ArrowRight", "Control+z", "]", "Enter")
    assert "no contact" in tab.text("#list-empty") and "map" not in tab.of("#key", "it.textContent")


def test_a_journal_beside_a_log_is_reviewed_though_only_the_log_has_a_waterfall(show, tmp_path):
    mission = synthetic.mission(tmp_path)
    log, stream = mission.recordings[0], as_journal(mission).recordings[1]
    tab = show(replace(mission, recordings=[log, stream]))
    # Each look of each contact in turn. The fixture fails on any error of the script.
    for _ in tab.rows():
        tab.press("ArrowRight", "ArrowRight", "1", "ArrowDown")
    tab.click("#waterfall-in")
    tab.click("#waterfall-scroll")
    saved = tab.download("#save")
    assert tab.load(saved).startswith(f"Loaded {len(tab.rows())} objects")
    assert tab.picture("#waterfall").std() > 10
