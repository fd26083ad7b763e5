"""What a tired operator does by mistake must reach one contact at most, and one that was seen."""

import pytest

from tests.shore.browser import both_browsers, everywhere, screens
from tests.shore.synthetic import OBJECTS, on_waterfall

FALSE = "[data-verdict=false-alarm]:is(button)"


@everywhere
def test_a_double_click_and_the_keys_after_it_judge_one_contact(show):
    tab = show()
    tab.click("[data-filter=open]")
    tab.click(FALSE, times=2)
    tab.press("Space", "Enter", "Enter", "Space")
    tab.click(FALSE)
    assert tab.work() == {"1": ("false-alarm", "")}
    assert tab.text("#detail-name") == "Contact 1"
    tab.click("#next")
    assert tab.rows() == [("2", ""), ("3", ""), ("4", "")]

    for east_m in (30, 36):
        tab.click("#mark")
        tab.click("#waterfall-scroll", on_waterfall(tab, east_m, 20))
    tab.click("#clear", times=2)
    tab.press("Delete", "Enter")
    assert tab.work() == {"M1": ("mine-like", ""), "1": ("false-alarm", "")}
    tab.click("#undo", times=2)
    assert tab.text("#status") == "Undone: Mark M2 removed."
    assert set(tab.work()) == {"M1", "M2", "1"}


@both_browsers
def test_a_key_that_is_held_or_bounces_judges_one_contact(show):
    tab = show()
    tab.run("""[false, false, true].map(
        (repeat) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "3", repeat, bubbles: true })))""")
    assert tab.work() == {"1": ("false-alarm", "")}
    assert "Contact 2 was not judged" in tab.text("#status")
    tab.press("f")
    assert set(tab.work()) == {"1", "2"}


@everywhere
def test_a_note_typed_after_a_click_is_on_the_contact_that_was_judged(show):
    tab = show()
    tab.click(FALSE)
    tab.type("rock of 2 m from 1 old mooring")
    assert tab.work() == {"1": ("false-alarm", "rock of 2 m from 1 old mooring")}

    tab.press("Enter", "ArrowDown")
    tab.click("#note")
    tab.press("Control+z", "Control+z")
    assert tab.of("#note", "it.value") == ""
    tab.type("mine")
    tab.press("Control+z")
    assert tab.work() == {"1": ("false-alarm", "rock of 2 m from 1 old mooring")}


def type_at_once(tab, text):
    """With no time between keys, however busy the machine is. Gives what is left when the note takes the cursor."""
    tab.run("app.lastLetter = null")
    return tab.run(f"""[...{text!r}].filter((key) => document.activeElement === $("note")
        || document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key, bubbles: true, cancelable: true }}))
    ).join("")""")


@both_browsers
def test_words_typed_outside_the_field_become_a_note_and_do_nothing_else(show):
    tab = show()
    tab.press("End", "1", "Home")
    for words in ["form of a mine", "under foam", "a mooring", "Half off", "just 1 m"]:
        tab.type(type_at_once(tab, words))
        assert tab.work() == {"1": (None, words), "4": ("mine-like", "")}
        tab.press("Enter", "u")
    assert tab.run("[app.marksHidden, $('waterfall-scroll').className]") == [False, "scroll"]

    tab.type(type_at_once(tab, "2tyre"))
    assert tab.work() == {"1": ("other-object", "tyre"), "4": ("mine-like", "")}


@screens("laptop", "tablet", "firefox")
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


def test_marking_what_another_pass_found_asks_whether_it_is_the_same(show):
    tab = show()
    for answer, names in [(3, set()), (1, {"3"}), (2, {"3", "M1"})]:
        tab.run("void app.markMissed({ ...review.contacts[2].sightings[0], recording: DATA.recordings[1] })")
        assert "Is this Contact 3?" in tab.answer(answer)
        assert set(tab.work()) == names
