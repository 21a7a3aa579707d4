"""From a character to a comparison, and from a phrase to a collage."""

import re

from PIL import Image
from playwright.sync_api import expect

from tests.dictionary.test_screens import ids, library  # noqa: F401
from tests.web.browser.driving import arrive


def test_instances_are_compared_and_a_collage_is_made(page, ids):  # noqa: F811
    page.goto("/dictionary")
    arrive(page, "Dictionary")
    page.get_by_role("link", name="之").click()
    arrive(page, "之")
    page.get_by_role("checkbox").first.press("Space")
    expect(page).to_have_url(re.compile(f"pick={ids[3]}$"))
    page.get_by_role("combobox", name="Style").select_option("cursive")
    page.get_by_role("button", name="Look up").click()
    expect(page.get_by_role("checkbox")).to_have_count(3)
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare").click()
    arrive(page, "Comparison")
    page.get_by_role("slider").last.press("End")
    expect(page).to_have_url(re.compile(f"pick={ids[3]}&pick={ids[1]}&opacity=60&opacity=100"))
    expect(page.locator(f"#layer-{ids[1]}")).to_have_attribute("opacity", "1")

    page.goto("/dictionary?text=之月")
    page.get_by_role("link", name="Make a collage").click()
    arrive(page, "Collage")
    page.get_by_role("link", name="一", exact=True).click()
    page.get_by_role("link", name="月, a gap").press("Enter")
    page.locator("#others").get_by_role("link", name="月").click()
    expect(page.get_by_text("2 of 2 characters")).to_be_visible()
    arrive(page, "Collage")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download PNG").click()
    with Image.open(download.value.path()) as picture:
        assert (picture.size, picture.crop((200, 600, 600, 1000)).getextrema()) == (
            (800, 1200),
            (0, 255),
        )
