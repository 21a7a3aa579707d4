"""Mending by finger and by keyboard, with the token in the address."""

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr
from sqlalchemy import update

from calliindex.api import Library
from calliindex.store.models import Page
from tests.support import page_of
from tests.web.browser.conftest import PATIENCE_MS
from tests.web.browser.driving import library_of
from tests.web.browser.test_viewer import middle
from tests.web.test_pages import STANDARD, sha

TOKEN = "a-token-of-some-length"
LEAF, OTHER = page_of(STANDARD[:8]), page_of(STANDARD[4:8])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {"1.png": LEAF, "2.png": OTHER, "labels.csv": "path,work\n1.png,W\n2.png,W\n"}
    with library_of(tmp_path_factory, files) as context, pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(context.settings), "access_token", SecretStr(TOKEN))
        yield context


@pytest.fixture
def page(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 800}, has_touch=True)
    page.set_default_timeout(PATIENCE_MS)
    page.emulate_media(reduced_motion="reduce")
    faults = []
    page.on("pageerror", faults.append)
    page.goto(f"{address.replace('//', f'//:{TOKEN}@').rstrip('/')}/images/{sha(LEAF)}")
    expect(page.locator(".viewer")).to_contain_class("open")
    yield page
    page.close()
    assert faults == []


def stored(library, data=LEAF):
    return [one for one in Library(library).parts(sha(data)) if "character" in one.target]


def set_turn(library, degrees):
    with library.database.write() as session:
        session.execute(update(Page).values(turn=degrees))


def test_fingers_move_and_draw_boxes_but_not_by_a_slip_or_a_pinch(page, library):
    device = page.context.new_cdp_session(page)

    def touch(start, *steps):
        """Each step has every finger's offset from the start."""
        down = 0
        for fingers in ([(0, 0)], *steps, []):
            points = [
                {"id": id_, "x": start[0] + x, "y": start[1] + y}
                for id_, (x, y) in enumerate(fingers)
            ]
            kind = "Start" if len(points) > down else "Move" if points else "End"
            device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
            down = len(points)

    def press(name):
        """By mouse, since Chromium can swallow a tap that follows a quick swipe."""
        page.get_by_role("button", name=name, exact=True).click()
        page.locator(".stage").scroll_into_view_if_needed()

    boxes, outcome = page.locator("#boxes .character"), page.locator("#outcome")
    before = [one.box for one in stored(library)]
    set_turn(library, 270)
    page.reload()
    set_turn(library, 0)
    expect(page.locator(".viewer")).to_contain_class("open")
    (first_x, first_y), (second_x, second_y) = middle(boxes.first), middle(boxes.nth(1))
    assert first_x - second_x > 3 * abs(second_y - first_y)  # The first column runs leftwards.

    page.touchscreen.tap(second_x, second_y)
    expect(boxes.nth(1)).to_contain_class("chosen")
    press("Move boxes")
    touch(middle(boxes.nth(1)), [(0, 4)])
    touch(middle(boxes.nth(1)), [(0, 20)], [(0, 20), (-60, 20)], [(0, 25), (-70, 20)])
    press("Fit")
    touch(middle(boxes.nth(1)), [(0, 10)], [(0, 20)])
    expect(outcome).to_have_text("Moved.")
    (x, *rest), (old_x, *old_rest) = stored(library)[1].box, before[1]
    assert (x > old_x, rest) == (True, old_rest)  # Down the screen is along the scan.
    press("Undo")
    expect(page.locator("#undo")).to_be_disabled()
    assert [one.box for one in stored(library)] == before

    for name in ("Rotate", "Add a character", "Add a character"):
        press(name)
    expect(page.locator(".viewer")).not_to_contain_class("drawing")
    press("Add a character")
    place = boxes.first.bounding_box()
    corner, size = (place["x"], place["y"]), (place["width"], place["height"])
    touch(corner, [(3, 3)])
    touch(corner, [(15, 15)], [size])
    expect(outcome).to_have_text("Added.")
    (drawn,) = {one.box for one in stored(library)} - set(before) or before[:1]
    assert drawn == pytest.approx(before[0], abs=6)
    press("Undo")
    expect(page.locator("#undo")).to_be_disabled()
    assert [one.box for one in stored(library)] == before


def test_keys_mend_the_text_and_a_slow_or_failed_answer_loses_nothing(page, library):
    words, outcome = page.locator("#transcript a"), page.locator("#outcome")
    field = page.get_by_role("textbox", name="Text", exact=True)

    def press(*keys):
        for key in keys:
            (page.keyboard.press if key.isascii() else page.keyboard.insert_text)(key)

    words.first.focus()
    press("ArrowRight", "Enter", "甲", "Enter")
    expect(outcome).to_have_text("Saved.")
    expect(words.nth(1)).to_be_focused()

    held = []
    page.route("**/api/annotations", held.append, times=1)
    with page.expect_request("**/api/annotations"):
        press("ArrowRight", "Enter", "乙", "Enter")
    words.nth(5).click()
    field.fill("丙")
    held[0].continue_()
    expect(words.nth(2)).to_have_text("乙")
    expect(outcome).to_have_text("Saved.")
    expect(words.nth(5)).to_contain_class("chosen")
    expect(field).to_have_value("丙")
    press("Escape")
    expect(words.nth(5)).to_be_focused()

    page.route("**/undo", lambda route: route.abort(), times=1)
    press("u")
    expect(outcome).to_have_text("The server did not answer.")
    for left in (["甲"], []):
        press("u")
        expect(page.locator("#transcript .transcribed")).to_have_text(left)


def test_a_works_text_is_undone_wherever_nobody_has_changed_it_since(page, library):
    outcome = page.locator("#outcome")
    text = "".join(page.locator("#transcript a").all_inner_texts()) + "文丁日花"
    page.get_by_text("Paste a transcription").click()
    page.get_by_role("textbox", name="Transcription").fill(text)
    Library(library).annotate(sha(OTHER), text="文丁日化")
    for words in ("Somebody has transcribed 2.png", "The text is on"):
        page.get_by_role("button", name="On the whole work").click()
        expect(outcome).to_contain_text(words)
    Library(library).annotate(sha(OTHER), text="文丁曰花")
    page.locator("#undo").click()
    expect(outcome).to_contain_text("Undone on 1 of 2 images")
    assert {one.text for one in stored(library)} == {None}
    assert [one.text for one in stored(library, OTHER)] == list("文丁曰花")
