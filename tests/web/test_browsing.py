"""Facets, the search box, and the pages of works and writers, over HTTP."""

import html
import re

import pytest

from calliindex.api import Library
from calliindex.web.pages import gallery
from tests.support import page_of, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import SEAL, STANDARD, sha, shown

LEAVES = {
    f"第{n}開.png": page_of(STANDARD[4 * at :][:4]) for at, n in enumerate(["一", "二", "十"])
}
SHEET = """path,style,writer,work,dynasty,character
第十開.png,,顏真卿,書譜,唐,
第二開.png,,顏真卿,書譜,唐,
第一開.png,,鍾繇,書譜,唐,意初水乙
seal.png,seal,顏真卿,,秦,
"""


@pytest.fixture
def client(context, cli, tmp_path):
    cli(
        "enqueue", write_files(tmp_path / "in", LEAVES | {"seal.png": SEAL[0], "labels.csv": SHEET})
    )
    return client_of(context)


def facet(response, name):
    """By name, each value's count and address."""
    section = re.search(f'aria-label="By {name}">.*?</section>', response.text, re.S)
    links = (
        re.findall(r'href="([^"]+)".*?clipped">(.*?)<.*?note">(\d+)', section[0]) if section else []
    )
    return {value: (int(count), html.unescape(address)) for address, value, count in links}


def counts(response, name):
    return {value: count for value, (count, _) in facet(response, name).items()}


def test_facets_count_what_they_lead_to_and_combine(client, context, monkeypatch):
    first, second, tenth = map(sha, LEAVES.values())
    whole = client.get("/")
    assert counts(whole, "writer") == {"顏真卿": 3, "鍾繇": 1}
    assert (counts(whole, "date"), counts(whole, "source")) == ({"唐": 3, "秦": 1}, {"in": 4})
    for name in ("writer", "work", "date", "source"):
        for count, address in facet(whole, name).values():
            assert len(shown(client.get(address))) == count
    by_writer = client.get(facet(client.get("/?style=standard"), "writer")["顏真卿"][1])
    assert (counts(by_writer, "date"), counts(by_writer, "writer")) == ({"唐": 2}, {})
    assert shown(client.get(facet(by_writer, "work")["書譜"][1])) == [second, tenth]
    assert "1 date in your selection" in client.get("/by/date?writer=鍾繇").text

    library = Library(context)
    colophon = library.annotate(library.parts(first)[-1].target, writer="董其昌")
    assert counts(client.get("/"), "writer")["董其昌"] == 1
    assert shown(client.get("/?writer=董其昌")) == shown(client.get("/?q=董")) == [first]
    library.undo(colophon.change)
    assert "董其昌" not in counts(client.get("/"), "writer")

    monkeypatch.setattr(gallery, "COUNTED_AT_ONCE", 2)
    assert counts(client.get("/?date=唐"), "writer") == {}
    assert counts(client.get("/facets?date=唐"), "writer") == {"顏真卿": 2, "鍾繇": 1}

    assert "/work?title=" in client.get("/?q=书谱").text
    assert "/writer?name=" in client.get("/?q=颜真").text
    assert shown(client.get("/?q=第二开")) == [second]
    unlabelled = client.get("/?q=文丁")  # Only the machine has read it.
    assert (f"/images/{second}?character=" in unlabelled.text, shown(unlabelled)) == (True, [])
    assert "Nothing matches" in client.get("/?q=文丁&writer=鍾繇").text

    work = client.get("/work?title=書譜")
    assert shown(work) == [first, second, tenth]
    assert "<span>意初水乙</span>" in work.text
    assert '<span class="read">文丁日花</span>' in work.text
    manifest = re.search(r'href="(/iiif/[^"]+)"', work.text)[1]
    assert len(client.get(manifest).json()["items"]) == 3
    assert sha(LEAVES["第十開.png"]) in str(client.get(f"/images/{first}/leaf?number=3").url)
    assert client.get(f"/images/{first}/leaf?number=4").status_code == 404

    library.alias("鍾繇", "元常")
    writer = client.get("/writer?name=元常")
    assert (shown(writer), "<h1>鍾繇</h1>" in writer.text) == ([first], True)
    assert "Also 元常" in writer.text
