"""The pages over HTTP, on the real services. The tests run the jobs, so that none races them."""

import hashlib
import html
import io
import re
from itertools import pairwise

import pytest
from PIL import Image
from sqlalchemy import event, select

from calliindex.services.catalogue import gallery
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import open_context
from calliindex.store.models import Character
from calliindex.web.pages.rendering import is_web_address
from tests.support import page_of, sample_images, styled_folder, write_files
from tests.web.test_api import client_of

SEAL, STANDARD = sample_images("seal"), sample_images("standard")
MARKUP = "<img src=x onerror=alert(1)>"


def sha(data):
    return hashlib.sha256(data).hexdigest()


def shown(response):
    """The images that a page's plates lead to, in order."""
    assert response.status_code == 200
    return re.findall(r'class="plate">\s*<a href="/images/(\w+)', response.text)


def follow(client, response, rel):
    found = re.search(f'rel="{rel}" href="([^"]+)"', response.text)
    return found and client.get(html.unescape(found[1]))


def picture(response):
    assert response.headers["content-type"] == "image/jpeg"
    is_character = "/characters/" in response.url.path  # Its box can be moved.
    assert ("no-cache" if is_character else "immutable") in response.headers["cache-control"]
    return Image.open(io.BytesIO(response.content))


@pytest.fixture
def embedded():
    with open_context() as context:
        yield context


def test_every_page_has_an_empty_state(embedded):
    client = client_of(embedded)
    for path, words in {
        "/": "The collection is empty",
        "/?style=篆書": "Nothing matches",
        "/by/work": "No works yet",
        "/by/writer": "No writers yet",
        "/by/source": "No sources yet",
        "/review": "Nothing to review",
        "/review/readings": "No doubtful readings",
        "/review/styles": "No doubtful styles",
        "/history": "No corrections yet",
        "/operations": "Nothing has failed",
    }.items():
        assert words in client.get(path).text
    answer = client.post("/ask", files={"image": ("a.png", SEAL[0])}).text
    for words in ("answered alone", 'alt="意 in seal type"', "Nobody is enrolled yet"):
        assert words in answer
    report = client.post("/ask/writer", files={"images": ("a.png", SEAL[0])})
    assert (report.status_code, "No writer is enrolled" in report.text) == (409, True)


def test_bad_requests_get_a_page_with_the_cause(context):
    client, nothing = client_of(context), "0" * 64
    for path, status in {
        "/?style=gothic": 400,
        f"/?after={2**63}": 422,
        "/?q=%20": 200,
        "/review?skip=2000000000": 200,
        "/by/colour": 422,
        "/work?title=x": 404,
        "/writer?name=x": 404,
        "/images/x": 422,
        f"/images/{nothing}": 404,
        f"/originals/{nothing}": 404,
        f"/pictures/{nothing}/1/small.jpg": 404,
        f"/characters/{nothing}/1.jpg": 404,
        "/static/0/..%2Frendering.py": 404,
    }.items():
        response = client.get(path)
        assert (path, response.status_code) == (path, status)
        assert response.headers["content-type"].startswith("text/html")
    refused = client.post("/ask", files={"image": (MARKUP, SEAL[0][:100])})
    assert refused.status_code == 422
    assert f"{html.escape(MARKUP)}: the image is corrupt" in refused.text


def test_the_gallery_filters_searches_and_counts_afresh(context, cli, tmp_path):
    sheet = "path,style,writer,work,character\n0.png,seal,李,Stone 100%,意\n1.png,,,Stone,初\n"
    first = write_files(tmp_path / "a", {"0.png": SEAL[0], "1.png": SEAL[1], "labels.csv": sheet})
    client = client_of(context)
    assert shown(client.get("/")) == []
    cli("enqueue", first)
    cli("enqueue", write_files(tmp_path / "b", {"standard/0.png": STANDARD[0]}))
    labelled, predicted, other = sha(SEAL[0]), sha(SEAL[1]), sha(STANDARD[0])

    def found(**query):
        return set(shown(client.get("/", params=query)))

    assert found() == {labelled, predicted, other}
    assert found(source=str(first)) == found(q="sTONE") == {labelled, predicted}
    assert found(writer="李") == found(q="意") == found(q="%") == {labelled}
    assert found(work="Stone") == {predicted}
    assert found(work="Stone", writer="李") == set()
    (guess,) = (
        row["predicted"] for row in cli("label", "list", "--json").records if row["predicted"]
    )
    assert predicted in found(style=guess)
    assert "2 works" in client.get("/by/work").text

    cli("label", "set", labelled, predicted, "cursive")
    assert found(style="草書") == {labelled, predicted}
    assert gallery.browse(context, Selection()).styles == {"standard": 1, "cursive": 2}
    cli("label", "remove", predicted, "--delete-images")
    assert "2 images" in client.get("/").text
    assert "1 work," in client.get("/by/work").text


@pytest.mark.parametrize("is_listed", [True, False])
def test_paging_visits_each_image_once_and_lists_at_most_once(
    embedded, cli, tmp_path, monkeypatch, is_listed
):
    monkeypatch.setattr(gallery, "PAGE_SIZE", 2)
    cli("enqueue", styled_folder(tmp_path, 5))
    client = client_of(embedded)
    pages = [client.get("/", params={"style": "seal", "source": tmp_path if is_listed else ""})]
    statements = []
    event.listen(embedded.database.engine, "before_cursor_execute", lambda *a: statements.append(a))
    while following := follow(client, pages[-1], "next"):
        pages.append(following)
    assert sorted(image for page in pages for image in shown(page)) == sorted(map(sha, SEAL[:5]))
    assert "5–5 of 5" in pages[2].text
    for earlier, later in pairwise(pages):
        assert shown(follow(client, later, "prev")) == shown(earlier)
    assert follow(client, pages[0], "prev") is None
    on_labels = [sql for _, _, sql, *_ in statements if "labels" in sql]
    assert on_labels
    by_key = () if is_listed else ("AND labels.image_id > ?", "AND labels.image_id <= ?")
    assert all(any(map(sql.__contains__, ["WHERE images.id IN", *by_key])) for sql in on_labels)


def test_a_work_is_in_the_order_of_its_pages(context, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "PAGE_SIZE", 3)
    pages = {f"p{number}.png": data for number, data in zip((1, 2, 9, 10, 11), SEAL, strict=False)}
    sheet = "\n".join(["path,style,work", *(f"{name},seal,Book" for name in pages)])
    cli("enqueue", write_files(tmp_path, pages | {"labels.csv": sheet}))
    client, order = client_of(context), list(map(sha, pages.values()))
    first = client.get("/?work=Book")
    assert shown(first) + shown(follow(client, first, "next")) == order
    for place, image in enumerate(order):
        text = client.get(f"/images/{image}").text
        links = re.findall(r'rel="(?:prev|next)" href="/images/(\w+)"', text)
        assert links == order[max(0, place - 1) : place] + order[place + 1 : place + 2]


def test_what_others_wrote_stays_text_and_originals_are_downloads(embedded, cli, tmp_path):
    data = SEAL[0] + b"<script>alert(1)</script>"
    sheet = (
        "path,work,writer,rights,home page,<b>\n"
        f'{MARKUP}.png,{MARKUP},{MARKUP},javascript:alert(1),"https://example.org/""><i>",{MARKUP}'
    )
    files = {f"{MARKUP}.png": data, f"{MARKUP}.jpg": data[:90], "labels.csv": sheet}
    cli("enqueue", write_files(tmp_path / MARKUP, files))
    client, here = client_of(embedded), f"/images/{sha(data)}"
    texts = [client.get("/review").text, client.get("/review/styles").text]
    named = ("/", "work"), ("/", "q"), ("/work", "title"), ("/writer", "name")
    texts += [client.get(path, params={name: MARKUP}).text for path, name in named]
    cli("label", "set", sha(data), "seal")
    paths = ("/", "/by/work", "/by/writer", "/by/source", "/history", "/operations", here)
    texts += [client.get(path).text for path in (f"{here}/similar", *paths)]
    for text in texts:
        assert html.escape(MARKUP) in text
        assert not re.search('<img src=x|<b>|<i>|href="javascript', text)
    assert 'href="https://example.org/&#34;&gt;&lt;i&gt;"' in texts[-1]

    original = client.get(f"/originals/{sha(data)}")
    assert original.content == data
    assert original.headers["content-type"] == "application/octet-stream"
    assert re.fullmatch(r'attachment; filename="\w+\.png"', original.headers["content-disposition"])
    assert "sandbox" in original.headers["content-security-policy"]
    large = client.get(f"/pictures/{sha(data)}/1/large.jpg")
    assert picture(large).format == "JPEG"
    assert b"<script>" not in large.content


@pytest.mark.parametrize("text", ["//a.org", "data:text/html,x", " https://a.org", "http:///", 3])
def test_only_web_addresses_become_links(text):
    assert not is_web_address(text)


def test_each_page_of_a_file_has_its_own_picture_and_characters(context, cli, tmp_path):
    sheets = [page_of(SEAL[:8]), page_of(STANDARD[:28], rows=2)]
    first, scroll = (Image.open(io.BytesIO(sheet)) for sheet in sheets)
    book = io.BytesIO()
    first.save(book, "TIFF", save_all=True, append_images=[scroll])
    cli("enqueue", write_files(styled_folder(tmp_path, 2), {"book.tif": book.getvalue()}))
    client, image = client_of(context), sha(book.getvalue())

    opening = client.get(f"/images/{image}")
    assert "8 characters" in opening.text
    assert "28 characters" in follow(client, opening, "next").text
    assert client.get(f"/images/{image}?page=3").status_code == 404
    assert picture(client.get(f"/pictures/{image}/2/large.jpg")).size == scroll.size
    assert picture(client.get(f"/pictures/{image}/2/small.jpg")).size == (480, 240)
    more = client.get(f"/images/{image}/similar?page=2")
    assert set(shown(more)) == set(map(sha, STANDARD[:2]))
    with context.database.read() as session:
        character = session.scalar(select(Character.id).where(Character.page == 2))
    assert max(picture(client.get(f"/characters/{image}/{character}.jpg")).size) < 200
    assert client.get(f"/characters/{sha(SEAL[0])}/{character}.jpg").status_code == 404
    assert client.get(f"/images/{image}/similar?character={character}").status_code == 404
