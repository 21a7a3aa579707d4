"""Reviewing doubtful labels."""

import pytest
from playwright.sync_api import expect

from calliindex.services.annotations import labels
from tests.support import sample_images
from tests.web.browser.driving import arrive, library_of
from tests.web.test_pages import STANDARD


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = {"seal/wrong.png": STANDARD[30], "new.png": sample_images("cursive")[9]}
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
    page.get_by_role("link", name="History of corrections").click()
    arrive(page, "History of corrections")
    expect(page.locator("tbody tr").first).to_contain_text("undone")
