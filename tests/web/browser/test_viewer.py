"""From the gallery to a page, and mending it there."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from calliindex.api import Library
from calliindex.web.pages import gallery
from tests.support import page_of
from tests.web.browser.driving import arrive, library_of
from tests.web.test_pages import SEAL, STANDARD, sha

LEAF = page_of(STANDARD[:8])


def enlarged(data, factor):
    picture, file = Image.open(io.BytesIO(data)), io.BytesIO()
    picture.resize((picture.width * factor, picture.height * factor)).save(file, "PNG")
    return file.getvalue()


SCROLL = enlarged(page_of(STANDARD[4:24], rows=2), 4)  # Over the six megapixels of a preview.
SHEET = """path,style,writer,work
第十開.png,,顏,蘭亭集序
第二開.png,,顏,蘭亭集序
seal.png,seal,顏,
like.png,standard,柳,
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {
        "第二開.png": SCROLL,
        "第十開.png": LEAF,
        "seal.png": SEAL[0],
        "like.png": STANDARD[30],
    }
    with library_of(tmp_path_factory, files | {"labels.csv": SHEET}) as context:
        yield context


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, by):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + by[0], start[1] + by[1], steps=3)
    page.mouse.up()


def test_from_the_facets_to_a_scroll_at_full_resolution_and_on_to_the_next_leaf(page, monkeypatch):
    monkeypatch.setattr(gallery, "COUNTED_AT_ONCE", 2)
    page.goto("/")
    arrive(page, "The collection")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
    page.get_by_role("navigation", name="Styles").get_by_role("link", name="standard").click()
    page.get_by_label("By writer").get_by_role("link", name="顏 2").click()
    page.get_by_role("searchbox").fill("兰亭")
    page.keyboard.press("Enter")
    page.get_by_label("By work").get_by_role("link", name="蘭亭集序 2").click()
    arrive(page, "蘭亭集序")
    expect(page.locator(".chip")).to_have_count(3)
    expect(page.locator(".plate img").first).to_have_js_property("naturalWidth", 480)
    page.get_by_role("link", name="About this work").click()
    page.get_by_alt_text("Page 1").click()

    arrive(page, "蘭亭集序")
    boxes, words = page.locator("#boxes .character"), page.locator("#transcript a")
    expect(boxes).to_have_count(20)
    expect(boxes.first).to_be_in_viewport()  # It opens where the reading begins.
    expect(boxes.last).not_to_be_in_viewport()
    page.mouse.click(*middle(boxes.nth(1)))
    expect(page.locator("#transcript .chosen")).to_have_text("丁")
    words.last.click()
    expect(boxes.last).to_be_in_viewport()
    page.keyboard.press("ArrowLeft")
    expect(boxes.nth(18)).to_contain_class("chosen")
    page.evaluate("scrollTo(0, 0)")  # A reload comes back to where the page was scrolled.
    with page.expect_response(lambda one: one.ok and ",512,512/512,512/" in one.url):
        page.reload()  # The address keeps the character.
        expect(boxes.nth(18)).to_be_in_viewport()
        for _ in range(4):
            page.get_by_role("button", name="Zoom in").click()
    page.get_by_role("button", name="Fit").click()
    expect(boxes.first).to_be_in_viewport()
    page.get_by_role("radio", name="Hand").check()
    expect(page.locator("#hands")).to_have_text("顏")
    page.get_by_label("No boxes").check()
    expect(boxes.first).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == SCROLL

    page.keyboard.press("n")
    expect(page.locator("#names")).to_contain_text("第十開")
    words.first.click()
    page.get_by_role("link", name="In a like hand").click()
    arrive(page, "More in this style")
    assert set(page.locator(".plate .style").all_inner_texts()) == {"standard"}
    page.get_by_role("link", name="Writers").click()
    page.get_by_role("link", name="顏").click()
    arrive(page, "顏")
    expect(page.locator(".plate")).to_have_count(3)


def test_a_page_is_mended_and_all_of_it_undone(page, library):
    def stored():
        parts = Library(library).parts(sha(LEAF))
        return [(one.box, one.text, one.writer) for one in parts if "character" in one.target]

    def press(name, outcome):
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.locator("#outcome")).to_contain_text(outcome)

    before = stored()
    page.goto(f"/images/{sha(LEAF)}")
    arrive(page, "蘭亭集序")
    boxes, words = page.locator("#boxes .character"), page.locator("#transcript a")
    chosen, stage = page.get_by_role("form", name="What is chosen"), page.locator(".stage")

    page.get_by_text("Paste a transcription").click()
    page.get_by_role("textbox", name="Transcription").fill("意初，水乙文日花。")
    press("Put it on this page", "on 7 of 8 characters")
    expect(page.locator("#transcript .problem")).to_contain_text("is not in the text")
    words.nth(5).click()
    page.locator("#guesses button").first.click()
    expect(page.locator("#transcript .transcribed")).to_have_count(8)
    assert "".join(text for _, text, _ in stored()) == "意初水乙文丁日花"

    press("Split", "Split")
    expect(boxes).to_have_count(9)
    press("Merge", "Merged")
    assert [one[0] for one in stored()] == [one[0] for one in before]

    words.first.click()
    page.get_by_role("button", name="Move boxes").click()
    stage.scroll_into_view_if_needed()
    drag(page, middle(boxes.first), (-8, 0))
    expect(page.locator("#outcome")).to_have_text("Moved.")
    (x, *rest), (old_x, *old_rest) = stored()[0][0], before[0][0]
    assert (x < old_x, rest) == (True, old_rest)
    drag(page, middle(page.locator(".handle").nth(2)), (8, 8))
    expect(chosen.get_by_label("Box")).not_to_have_value(",".join(map(str, (x, *rest))))
    assert stored()[0][0][2:] > tuple(rest[1:])

    place = boxes.last.bounding_box()
    top = stage.bounding_box()["y"]
    words.last.click()
    press("Delete", "Deleted")
    expect(boxes).to_have_count(7)
    press("Add a character", "Drag a box")
    corner = place["x"], place["y"] - top + stage.bounding_box()["y"]
    drag(page, corner, (place["width"], place["height"]))
    expect(boxes).to_have_count(8)
    expect(page.locator("#guesses")).to_contain_text("花")  # Once its job has run.

    page.locator("#transcript h3 button").first.click()
    chosen.get_by_label("Writer").fill("<b>柳")
    press("Save", "Saved")
    expect(page.locator("#transcript h3").first).to_have_text("Main text by <b>柳")

    words.nth(2).click()
    theirs = Library(library).annotate(words.nth(2).get_attribute("data-target"), text="氷")
    chosen.get_by_role("textbox", name="Text").fill("永")
    press("Save", "Somebody has changed that")
    assert "409" in page.faults.pop()
    expect(words.nth(2)).to_have_text("氷")
    Library(library).undo(theirs.change)

    undo = page.locator("#undo")
    for _ in range(9):
        with page.expect_response(f"**/images/{sha(LEAF)}*"):
            undo.click()
        expect(page.locator("#outcome")).to_have_text("Undone.")
    expect(undo).to_be_disabled()
    assert stored() == before
