"""What a tired operator does by mistake must reach one contact at most, and be seen."""

import random

import pytest

from tests.shore.browser import both_browsers, screens
from tests.shore.synthetic import OBJECTS, on_waterfall

MINE, FALSE = (f"button[data-verdict={verdict}]" for verdict in ("mine-like", "false-alarm"))


@screens("laptop", "tablet")
def test_a_double_click_judges_one_contact_and_each_click_on_undo_counts(show):
    tab = show()
    tab.click("[data-filter=open]")
    tab.click(FALSE, times=2)
    tab.press("Space", "Escape")
    assert (tab.work(), tab.text("#detail-name")) == ({"1": ("false-alarm", "")}, "Contact 1")
    tab.click("#next", times=2)
    assert tab.text("#detail-name") == "Contact 3"

    for east_m in (30, 36):
        tab.click("#mark")
        tab.click("#waterfall-scroll", on_waterfall(tab, east_m, 20))
    tab.click("#clear", times=2)
    tab.press("Delete", "Enter")
    assert tab.work() == {"M1": ("mine-like", ""), "1": ("false-alarm", "")}
    tab.click("#undo", times=3)
    assert set(tab.work()) == {"1"}
    tab.click("#redo", times=2)
    assert set(tab.work()) == {"M1", "M2", "1"}


@both_browsers
def test_typing_outside_the_note_box_is_stopped_and_replaces_no_verdict(show):
    tab = show()
    tab.press("1")
    for words in ["3 m from", "0.5 m", "no shadow", "ooze", "mn", "under 2"]:
        tab.type(words)
        tab.press("Enter")
        assert "not going into a note" in tab.text("#question")
        tab.press("Escape")
        assert (tab.work(), tab.run("app.chosen.name")) == ({"1": ("mine-like", "")}, "1")

    # A first digit cannot be told from a verdict. It stays on its contact, and the page offers to take it back.
    tab.press("ArrowDown")
    tab.type("3 m, 120 cm")
    assert tab.work() == {"1": ("mine-like", ""), "2": ("false-alarm", "")}
    assert "Contact 2: false alarm" in tab.answer()
    assert set(tab.work()) == {"1"}


@both_browsers
def test_one_key_opens_the_note_and_the_page_says_where_keys_go(show):
    tab = show()
    tab.press("End")
    tab.click(MINE)
    tab.press("3")
    assert "Contact 4 is mine-like" in tab.text("#question")
    tab.press("Enter", "Enter")
    assert tab.text("#keys-go").startswith("Keys write a note on Contact 4")
    tab.type("3 m, no shadow")
    tab.press("Enter", "ArrowDown")
    assert tab.text("#keys-go").startswith("Keys judge Contact 4")
    assert tab.text("#status") == "Contact 4 is the last in the list."
    assert tab.work() == {"4": ("false-alarm", "3 m, no shadow")}

    tab.press("ArrowUp", "Enter", "Control+z")
    tab.type("mine")
    tab.press("Control+z", "Control+z")
    assert tab.work() == {"4": ("false-alarm", "3 m, no shadow")}


# Beside the work, what is on the screen: the chosen contact, its pressed button, its note and the status line.
STATE = """({
    work: Object.fromEntries([...review.marks, ...review.contacts]
        .filter((entry) => entry.verdict || entry.note).map((entry) => [entry.name, [entry.verdict, entry.note]])),
    shown: $("detail-body").hidden ? null : $("detail-name").textContent.split(" ")[1],
    pressed: document.querySelector("#verdicts [aria-pressed=true]")?.dataset.verdict ?? null,
    status: $("status").textContent, inNote: document.activeElement === $("note"), saysNote: $("keys-go").className,
    asking: $("question").open, inDialog: Boolean(document.querySelector("dialog[open]")), steps: app.undos.length,
})"""
KEYS = [*"1122330", *"mn.]", "[", "Space", "Delete", "End", "Home", "Control+z", "Control+y", "ArrowRight"]
KEYS += 2 * ["Enter", "Enter", "Escape", "ArrowDown", "ArrowDown", "ArrowUp"]
CLICKS = [MINE, FALSE, "#clear", "#next", "#undo", "#redo", "#note", "#list", "[data-filter=open]", "[data-filter=all]"]
CLICKS += ["#waterfall-scroll"]


@pytest.mark.slow
def test_random_keys_and_clicks_change_no_verdict_unseen_and_undo_restores_each_state(show):
    tab, rng = show(), random.Random(29)
    before = tab.run(STATE)
    # The work before each step that Undo can take back.
    history, changes = [], 0
    for _ in range(300):
        action = rng.choice(KEYS if rng.random() < 0.7 else CLICKS)
        if before["inDialog"] and rng.random() < 0.5:
            action = rng.choice(["Escape", "Enter", "#question-answers button"])
        if action in KEYS:
            tab.key(action)
        elif (box := tab.box(action))["width"]:
            x, y = (box[edge] + box[size] * rng.uniform(0.1, 0.9) for edge, size in (("x", "width"), ("y", "height")))
            tab.click_at(x, y, 2 if action == "#waterfall-scroll" else 1)
        after = tab.run(STATE)

        names = before["work"].keys() | after["work"].keys()
        changed = [name for name in names if before["work"].get(name) != after["work"].get(name)]
        assert len(changed) <= 1 and after["inNote"] == bool(after["saysNote"]), action
        for name in changed:
            (old, old_note), (new, new_note) = (state["work"].get(name, (None, "")) for state in (before, after))
            is_travel = after["status"].startswith(("Undone", "Redone"))
            assert old_note == new_note or before["inNote"] or is_travel or name not in after["work"], action
            if old != new:
                changes += 1
                is_removed_mark = name.startswith("M") and name not in after["work"]
                assert is_removed_mark or (after["shown"], after["pressed"]) == (name, new), action
                assert f" {name}" in after["status"], action
                assert old is None or action not in KEYS or before["asking"] or action.startswith("Control"), action
        if after["steps"] > before["steps"]:
            history.append(before["work"])
        elif after["steps"] < before["steps"]:
            assert after["work"] == history.pop(), action
        else:
            assert not changed or before["inNote"], action
        before = after

    assert changes > 20 and len(history) > 10
    tab.press("Escape")
    for work in reversed(history):
        tab.key("Control+z")
        assert tab.run(STATE)["work"] == work
    assert tab.work() == {}


def test_undo_says_what_it_undid_and_a_reload_hides_no_work(show):
    tab = show()
    tab.slide(0)
    tab.press("End", "3", "Home", "1")
    tab.click("#undo")
    assert (tab.text("#status"), tab.text("#detail-name")) == ("Undone: Contact 1: mine-like.", "Contact 1")
    assert set(tab.work()) == {"6"}
    tab.click("#redo")
    tab.reload()
    assert tab.rows() == [("1", "mine-like"), ("2", ""), ("3", ""), ("4", ""), ("6", "false-alarm")]
    tab.slide(1.8)
    assert tab.rows() == [("1", "mine-like"), ("6", "false-alarm")]


@pytest.mark.parametrize(("number", "verdict"), [(3, "3"), (6, None)], ids=["filtered out", "under the threshold"])
def test_marking_an_object_that_is_a_contact_confirms_that_contact(show, number, verdict):
    tab = show()
    if verdict:
        tab.click(f"#row-{number}")
        tab.press(verdict)
    tab.click("[data-filter=open]")
    for _ in range(2):
        tab.click("#mark")
        tab.click("#waterfall-scroll", on_waterfall(tab, *OBJECTS[number - 1][:2]))
        assert tab.work() == {str(number): ("mine-like", "")}
    assert tab.text("#count-mines") == "1"


def test_marking_shows_the_pass_that_was_clicked_and_asks_of_what_only_another_found(show):
    tab = show()
    for answer, names in [(3, set()), (1, {"3"}), (2, {"3", "M1"})]:
        tab.run("void app.markMissed({ ...review.contacts[2].sightings[0], recording: DATA.recordings[1] })")
        assert "Is this Contact 3?" in tab.answer(answer)
        assert set(tab.work()) == names
    tab.run("void app.markMissed({ ...review.contacts[0].sightings[1] })")
    assert tab.text("#detail-name") == "Contact 1" and "north.xtf" in tab.text("#facts")
