"""What tests of the screens share. Each module serves a library of its own."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from calliindex.jobs.pool import LocalPool
from calliindex.services.context import open_context
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.settings import Settings
from calliindex.web.server import listen, make_server, url_of
from tests.support import drain, wait_until, write_files

DROP = """(zone, bytes) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


@contextmanager
def library_of(tmp_path_factory, files):
    with open_context(Settings(home=tmp_path_factory.mktemp("served"))) as context:
        if files:
            take_in(
                context, [str(write_files(tmp_path_factory.mktemp("source"), files))], Options()
            )
            drain(context)
        yield context


@contextmanager
def serving(library):
    with pytest.MonkeyPatch.context() as patch, listen("127.0.0.1", 0, library.settings) as socket:
        patch.setattr(LocalPool, "tend", lambda *_: drain(library))  # Saves starting a pool.
        server = make_server(library)
        thread = threading.Thread(target=server.run, args=([socket],))
        thread.start()
        wait_until(lambda: server.started)
        try:
            yield url_of(socket)
        finally:
            server.should_exit = True
            thread.join()


def arrive(page, heading):
    """Wait for the page with this heading, and check what must hold of every page."""
    expect(page.locator("h1")).to_contain_text(heading)
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("img:not([alt]), img[alt='']").count() == 0
