"""Adding files: choose or drop them, check, confirm and follow."""

import os

import pytest
from playwright.sync_api import expect

from tests.support import wait_until, write_files
from tests.web.browser.driving import arrive, library_of
from tests.web.test_pages import SEAL, sha


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with library_of(tmp_path_factory, {}) as context:
        os.utime(write_files(context.settings.home / "uploads/left", {"arriving": "x"}), (0, 0))
        yield context


def drop(page, folder):
    """As from a file manager: a script cannot make a drop that holds a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 9, "y": 300, "data": data})


def test_a_folder_is_checked_added_and_followed_to_the_end(page, library, tmp_path):
    is_phone = page.viewport_size["width"] < 500
    image = SEAL[is_phone]
    sheet = "path,writer\n1.png,鲁迅\nlost.png,\n".encode("gbk")
    files = {"seal/1.png": image, "cut.png": image[:200], "labels.csv": sheet}
    folder = write_files(tmp_path / "冊頁", files)
    page.goto("/add")
    arrive(page, "Add")
    wait_until(lambda: not (library.settings.home / "uploads/left").exists())
    if is_phone:
        page.get_by_label("Folder").set_input_files(folder)
    else:
        drop(page, folder)
    expect(page.get_by_role("status")).to_contain_text("3 files")
    page.get_by_role("textbox", name="Work").fill("草稿")
    page.get_by_role("textbox", name="Work").press("Enter")

    arrive(page, "Check 冊頁")
    page.get_by_role("button", name="鲁迅").click()
    row = page.get_by_role("row", name="seal/1.png")
    expect(row).to_contain_text("style seal writer 鲁迅 work 草稿", use_inner_text=True)
    expect(page.get_by_role("list", name="Problems")).to_contain_text('named "lost.png"')
    arrive(page, "Check 冊頁")
    add = page.get_by_role("button", name="Add 1 file")
    page.get_by_role("textbox", name="Work").fill("定稿")
    expect(add).to_be_disabled()
    page.get_by_role("button", name="Check again").click()
    expect(row).to_contain_text("定稿")
    add.click()

    expect(page.locator("#stage")).to_have_text("Finished · 1 added · 1 skipped · 1 failed")
    arrive(page, "冊頁")
    expect(page.get_by_role("table", name="Failures")).to_contain_text("corrupt or truncated")
    expect(page.get_by_role("link", name="1.png")).to_have_attribute(
        "href", f"/images/{sha(image)}"
    )
