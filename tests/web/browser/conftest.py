"""Chromium against a real server, at a desktop's width and at a phone's."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.prerequisites import missing
from tests.web.browser.driving import serving

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing("chromium is not on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture(scope="module")
def address(browser, library):
    with serving(library) as url:
        yield url


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def page(browser, address, request):
    """Fails the test on any console message, and on any request that is not for the server.

    A test that expects a refusal takes its message out of `page.faults`.
    """
    page = browser.new_page(base_url=address, viewport={"width": request.param, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    page.emulate_media(reduced_motion="reduce")
    page.faults, requested = [], []
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", page.faults.append)
    page.on("request", lambda request: requested.append(request.url))
    yield page
    page.close()
    assert page.faults == []
    assert [url for url in requested if not url.startswith((address, "data:", "blob:"))] == []
