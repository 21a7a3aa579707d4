"""Asking about one's own images."""

import pypdfium2
import pytest
from playwright.sync_api import expect

from calliindex.services.admin.status import read_status
from tests.cli.test_writers import HANDS, TEXT, written
from tests.web.browser.driving import DROP, arrive, library_of
from tests.web.test_pages import sha


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files, rows = {}, []
    for writer, style in HANDS.items():
        for name, n, take in ((f"{writer}{n}{t}.png", n, t) for n in range(3) for t in (0, 1, 4)):
            files[name] = written(writer, n, take)
            rows.append(f"{name},{style},{writer},{TEXT[n]}")
    files["labels.csv"] = "\n".join(["path,style,writer,character", *rows])
    with library_of(tmp_path_factory, files) as context:
        yield context


def test_a_dropped_image_is_answered_and_not_stored(page, library):
    before = read_status(library).images
    page.goto("/ask")
    arrive(page, "Ask")
    page.locator(".drop").first.evaluate(DROP, list(written("顏", 0, 2)))
    arrive(page, "Standard script")
    assert page.locator(".evidence .crop circle").count() > 10
    expect(page.get_by_alt_text("A labelled example of standard script").first).to_be_visible()
    expect(page.locator(".plates .title").first).to_have_text(TEXT[0])
    assert read_status(library).images == before


def test_the_writer_report_compares_like_with_like_and_prints(page):
    questioned = [written("顏", n, 2) for n in range(3)]
    page.goto("/ask")
    form = page.get_by_role("form", name="Who wrote this?")
    form.get_by_label("Drop one or more").set_input_files(
        [{"name": "q.png", "mimeType": "image/png", "buffer": data} for data in questioned]
    )
    form.get_by_label("Characters, in order").fill(TEXT)
    form.get_by_role("button", name="Compare").click()
    arrive(page, "顏")
    for n, row in enumerate(page.locator(".comparison tbody tr").all()):
        theirs = {f"/images/{sha(written('顏', n, take))}" for take in (0, 1, 4)}
        links = row.locator("td").first.locator("a").all()
        assert len({link.get_attribute("href") for link in links} & theirs) == 2
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 21

    printed = " ".join(p.get_textpage().get_text_range() for p in pypdfium2.PdfDocument(page.pdf()))
    assert all(sha(data) in printed for data in questioned)
    assert "calliindex 0." in printed
    assert "Operations" not in printed
