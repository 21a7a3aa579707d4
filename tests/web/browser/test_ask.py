"""Asking about one's own images."""

import pypdfium2
import pytest
from playwright.sync_api import expect

from calliindex.services.admin.status import read_status
from tests.cli.test_writers import HANDS, TEXT, written
from tests.support import page_of, sample_images
from tests.web.browser.driving import DROP, arrive, library_of
from tests.web.test_pages import sha

BUSY = {"Retry-After": "1"}
PASTE = """(bytes) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.png"));
  document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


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
    page.get_by_role("link", name="Ask about another").click()
    arrive(page, "Ask")
    page.go_back()
    arrive(page, "Standard script")


def test_a_pasted_page_outlasts_a_busy_server_and_serves_every_further_question(page):
    sheet = page_of([*sample_images("seal")[3:7], *(written("顏", n, 2) for n in range(3))])
    page.goto("/ask")
    page.route("/ask", lambda route: route.fulfill(status=503, headers=BUSY), times=1)
    page.evaluate(PASTE, list(sheet))
    expect(page.locator(".label .lead").first).to_contain_text("from 7 characters")
    assert "503" in page.faults.pop()

    page.get_by_role("button", name="Drag over a part").click()
    frame = page.locator(".boxes rect").nth(4).bounding_box()
    page.mouse.move(frame["x"] - 12, frame["y"] - 6)
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] + 9, frame["y"] + frame["height"] + 6, steps=3)
    page.mouse.up()
    arrive(page, "Standard script")
    expect(page.locator(".label .lead").first).to_contain_text("from 1 character")
    page.get_by_role("button", name="report").press("Enter")
    expect(page.locator(".report")).to_contain_text("pasted.png, page 1, the part at")

    page.go_back()
    page.get_by_role("button", name="Ask about the whole").press("Enter")
    expect(page.locator(".label .lead").first).to_contain_text("from 7 characters")
    page.get_by_role("button", name="Ask about what is in view").press("Enter")
    expect(page.locator(".asked")).to_have_attribute("data-part", "0,0,350,620")
    page.reload()
    expect(page.get_by_label("The image again").first).to_be_visible()


def test_a_refused_file_stays_chosen_beside_the_cause(page):
    page.goto("/ask")
    page.locator(".drop").first.evaluate(DROP, list(written("顏", 0, 2)[:100]))
    expect(page.get_by_role("status").first).to_contain_text("dropped.png: the image is corrupt")
    assert page.locator("[name=image]").input_value().endswith("dropped.png")
    assert "422" in page.faults.pop()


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
