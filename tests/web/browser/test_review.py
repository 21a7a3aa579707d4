"""Reviewing doubtful labels."""

import pytest
from playwright.sync_api import expect

from calliindex.api import Library
from calliindex.services.annotations import grids, labels
from tests.support import page_of, sample_images
from tests.web.browser.driving import arrive, library_of
from tests.web.test_pages import STANDARD, sha

PAGE = page_of(STANDARD[:4])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {
        "seal/wrong.png": STANDARD[30],
        "new.png": sample_images("cursive")[9],
        "page.png": PAGE,
    }
    with library_of(tmp_path_factory, files) as context:
        yield context


def test_review_from_the_keyboard(page, library):
    def label():
        return next(
            one.style for one in labels.list_images(library) if one.path == "seal/wrong.png"
        )

    page.goto("/review")
    arrive(page, "Is this seal script?")
    expect(page.get_by_text("but looks standard")).to_be_visible()
    page.keyboard.press("s")
    page.wait_for_url("**/review?skip=1")
    page.keyboard.press("b")
    page.wait_for_url("**/review")
    for key, style in (("3", "standard"), ("y", "seal")):
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text(f"wrong.png was labelled {style}")
        assert label() == style
        with page.expect_navigation():
            page.keyboard.press("u")
        expect(page.get_by_text("but looks standard")).to_be_visible()
        assert label() == "seal"
    page.get_by_role("link", name="History", exact=True).click()
    arrive(page, "History of corrections")
    expect(page.locator("tbody tr").first).to_contain_text("undone")


def test_grids_save_only_what_is_answered_and_spare_what_others_have_changed(
    page, library, monkeypatch
):
    def texts():
        return [one.text for one in Library(library).parts(sha(PAGE))[-4:]]

    def press(keys):
        with page.expect_navigation():
            for key in keys.split():
                page.keyboard.press(key)
        page.wait_for_load_state()

    monkeypatch.setattr(grids, "DOUBTFUL_BELOW", 1.1)
    Library(library).annotate(sha(PAGE), work="W")
    page.goto("/review/readings?work=W")
    arrive(page, "Doubtful readings of W")
    theirs = Library(library).annotate(Library(library).parts(sha(PAGE))[-1].target, text="乚")
    for key in ("y", "ArrowRight", "t"):
        page.keyboard.press(key)
    page.keyboard.insert_text("氷")
    press("Enter 1 Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved 2 changes")
    expect(page.get_by_role("status")).to_contain_text("Somebody has changed that")
    assert texts() == ["意", None, "氷", "乚"]
    expect(page.locator(".cells fieldset")).to_have_count(1)
    press("u")
    assert texts() == [None, None, None, "乚"]
    press("Enter")
    arrive(page, "No more doubtful readings")
    Library(library).undo(theirs.change)

    page.get_by_role("link", name="Styles", exact=True).click()
    arrive(page, "Doubtful styles")
    expect(page.locator(".cells fieldset").first).to_contain_text(
        "Labelled seal, but looks standard"
    )
    press("y 0 Enter")
    assert [one.style for one in labels.list_images(library) if one.style] == ["standard"]
    press("u")
    assert [one.style for one in labels.list_images(library) if one.style] == ["seal"]
