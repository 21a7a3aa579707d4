"""Failures, and retrying them."""

import pytest
from playwright.sync_api import expect

from calliindex.services.admin.status import read_status
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from tests.support import drain, wait_until, write_files
from tests.web.browser.driving import arrive, library_of
from tests.web.test_pages import SEAL, sha


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with library_of(tmp_path_factory, {}) as context:
        yield context


def test_a_failed_file_is_retried_once_it_is_mended(page, library, tmp_path):
    whole = SEAL[20 + page.viewport_size["width"] % 7]
    take_in(library, [str(write_files(tmp_path, {"seal/cut.png": whole[:200]}))], Options())
    drain(library)
    wait_until(lambda: read_status(library).jobs["failed"])
    page.goto("/operations")
    arrive(page, "Operations")
    expect(page.get_by_text("corrupt or truncated")).to_be_visible()
    write_files(tmp_path, {"seal/cut.png": whole})
    page.get_by_role("button", name="Retry seal/cut.png").click()
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    wait_until(lambda: page.request.get(f"/images/{sha(whole)}").ok)
