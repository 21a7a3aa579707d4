import pytest

from calliindex.errors import BadInputError, UsageError
from calliindex.services.catalogue.gallery import browse
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import open_context
from tests.sources.iiif.server import Server, canvas, collection, manifest, png, same, scan
from tests.support import sample_images


def outcome(entry):
    try:
        return entry.skip or same(entry.read())
    except BadInputError as error:
        return str(error)


def test_labels_are_plain_text(server):
    page = canvas(server.url + "/%E8%98%AD/p1", server.put("/i", png())) | {"label": "1\0r\ud800"}
    credit = (
        '<p><a href="https://a.example/">A &amp; B</a><script>x</script> <a href="data:x">C</a>'
    )
    described = manifest(
        page,
        label={"zh": ["蘭亭序"], "en": ["<b>Preface</b>" + "!" * 600]},
        rights=["javascript:alert(1)", "https://a.example/by"],
        requiredStatement={"value": {"en": [credit]}},
    )
    url = server.put("/m", described)
    with scan(url) as (entry,):
        assert entry.uri == f"{url}#{page['id']}"
        assert entry.path == f"127.0.0.1:{server.server_port}/蘭/p1"
        title = "蘭亭序; Preface" + "!" * 600
        assert entry.labels.work == title[:500]
        assert entry.labels.fields == {
            "title": title,
            "rights": "https://a.example/by",
            "attribution": "A & B (https://a.example/) C",
            "canvas": page["id"],
            "canvas label": "1r",
            "manifest": url,
            "order": "1",
        }


def test_each_canvas_stands_or_fails_alone(server, tmp_path):
    image = server.put("/i", png())
    (tmp_path / "a.png").write_bytes(png())
    with Server() as other:
        pages = [
            canvas("lost", server.url + "/lost"),
            canvas("page", server.put("/login", b"<html>")),
            canvas("file", (tmp_path / "a.png").as_uri()),
            canvas("private", other.put("/i", png())),
            canvas("broken", {"type": "Image"}),
            canvas("sound", {"id": image, "type": "Sound"}),
            canvas("empty"),
            canvas("choice", {"type": "Choice", "items": [image, server.url + "/x-ray"]}),
            canvas("two", image, server.put("/j", png())),
        ]
        with scan(server.put("/m", manifest(*pages))) as entries:
            found = {entry.path: outcome(entry) for entry in entries}
        assert other.asked == []
    assert "private address" in found.pop("private")
    assert found == {
        "lost": "127.0.0.1 answered HTTP 404",
        "page": "the server's answer is not a readable image",
        "file": "the link is not an http or https URL",
        "broken": "the canvas's image has no URL",
        **dict.fromkeys(["sound", "empty"], "the canvas has no image"),
        **dict.fromkeys(["choice", "two", "two (2)"], True),
    }


def test_nested_paged_and_circular_collections(server):
    for name in "abc":
        server.put(f"/{name}", manifest(canvas(name, server.put("/i", png()))))
    server.put("/1", collection("/a", "/lost", "/inner", next="/2"))
    server.put("/2", collection("/c", "/a", next="/1"))
    server.put("/inner", collection("/b", "/top"))
    url = server.put("/top", collection(first="/1"))
    with scan(url) as entries:
        assert [entry.path for entry in entries] == ["a", "lost", "b", "c"]
        assert len(server.asked) == len(set(server.asked))
        assert [outcome(entry) is True for entry in entries] == [True, False, True, True]
    with scan(url, max_nesting=0) as entries:
        assert "CALLIINDEX_MAX_NESTING" in outcome(entries[2])


def test_a_stamp_follows_the_image_and_costs_no_request(server):
    def stamp(image, title):
        body = {"service": {"id": server.url + image}}
        with scan(server.put("/m", manifest(canvas("c", body), label=title))) as (entry,):
            return entry.stamp

    assert stamp("/s", "Old") == stamp("/s", "New") != stamp("/t", "New")
    assert set(server.asked) == {"/m"}


@pytest.mark.parametrize("tagged", [True, False])
def test_an_image_is_a_source_of_one_file(server, tagged):
    stamps = set()
    for tail in ("1", "2"):
        data = png() + tail.encode()
        url = server.put("/a/scan.png", (200, {"ETag": tail} if tagged else {}, data))
        with scan(url) as (entry,):
            assert (entry.uri, entry.path, entry.read()) == (url, "scan.png", data)
            stamps.add(entry.stamp)
    assert len(stamps) == 2


@pytest.mark.parametrize(
    "answer", [(404, {}, b""), b"{", b"{}", (200, {"Content-Type": "text/html"}, b"<html>")]
)
def test_a_bad_root_fails_the_source(server, answer):
    with pytest.raises(BadInputError), scan(server.put("/m", answer)):
        pass


@pytest.mark.parametrize("password", ["secret", "secret/#?"])
def test_a_password_is_refused_and_not_repeated(server, password):
    with pytest.raises(UsageError) as error, scan(server.url.replace("//", f"//me:{password}@")):
        pass
    assert "secret" not in str(error.value)
    assert server.asked == []


def test_a_members_password_is_not_recorded(server):
    with scan(server.put("/c", collection(server.url.replace("//", "//me:secret@")))) as (entry,):
        assert "secret" not in entry.uri + entry.path + outcome(entry)


def test_two_manifests_of_one_title_are_two_works_each_in_its_own_order(server, cli, monkeypatch):
    monkeypatch.setenv("CALLIINDEX_HTTP_REQUESTS_PER_SECOND", "5000")
    images = iter(sample_images("seal"))
    books = [
        server.put(
            f"/{book}",
            manifest(
                *(
                    canvas(f"{server.url}/{book}/{n}", server.put(f"/{book}{n}", next(images)))
                    for n in "zam"
                ),
                label="尺牘",
            ),
        )
        for book in "12"
    ]
    for order in (books, books[::-1]):
        assert cli("enqueue", *order).code == 0
    with open_context() as context:
        for book, work in [("1", "尺牘"), ("2", "尺牘 (2)")]:
            cards = browse(context, Selection(work=work)).cards
            assert [card.path[-3:] for card in cards] == [f"{book}/{n}" for n in "zam"]
