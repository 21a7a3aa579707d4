import contextlib
import copy
import json
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.errors import BadInputError
from calliindex.sources.iiif.addresses import web_url
from calliindex.sources.iiif.info import is_info, parse_info
from calliindex.sources.iiif.presentation import canvases, members, next_page
from calliindex.sources.iiif.values import identifier, kind, text
from tests.sources.iiif.server import canvas, collection, manifest, scan

BASE = "https://library.example/a"
IMAGE = {"id": BASE, "width": 9, "format": "a", "service": [{"id": BASE, "profile": "level1"}]}
PART = {"type": "SpecificResource", "source": IMAGE, "selector": {"region": "1,2,3,4"}}
OLD = {"@id": BASE, "images": [{"resource": {"@type": "oa:Choice", "default": IMAGE}}]}
SEEDS = [
    manifest(canvas(BASE, PART), label={"en": ["a"]}, rights=BASE, provider=[{"label": "a"}]),
    {"@type": "sc:Manifest", "attribution": {"@value": "a"}, "sequences": [{"canvases": [OLD]}]},
    collection(BASE, first=BASE, next={"@id": BASE}),
    {
        **{"width": 90, "height": 70, "profile": ["level1", {"maxWidth": 50, "maxArea": 900}]},
        **{"sizes": [{"width": 9, "height": 7}], "tiles": [{"width": 8, "scaleFactors": [1]}]},
    },
]
PIECES = ["<a href='", "<![", "</p>", "&#", "9" * 5000, ";", "http://", "[", "xn--", "\0", "\ud800"]
WORDS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=5).map("".join)
KEYS = st.sampled_from(["id", "type", "@value", "items", "width"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)


def parse(document):
    if is_info(document):
        info = parse_info(document, BASE)
        return [info.full_url()] + ([next(info.tiles(info.tiling))] if info.tiling else [])
    if kind(document) == "collection":
        return list(filter(None, [*map(identifier, members(document)), next_page(document)]))
    return list(canvases(document, BASE))


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 99), JSON), max_size=4))
def test_mutated_documents_raise_only_bad_input(seed, changes):
    document = copy.deepcopy(seed)
    for index, value in changes:
        found = list(places(document))
        parent, key = found[index % len(found)]
        parent[key] = value
    with contextlib.suppress(BadInputError):
        parse(document)


@settings(max_examples=300)
@given(WORDS)
def test_any_wording_can_be_stored_and_any_link_judged(wording):
    assert b"\0" not in text(wording).encode() + text("<p>" + wording).encode()
    with contextlib.suppress(BadInputError):
        assert web_url(wording, web_url(BASE)).scheme in ("http", "https")


@pytest.fixture(scope="module")
def published(shared):
    with zipfile.ZipFile(shared / "data" / "formats.zip") as archive:
        names = [name for name in archive.namelist() if re.search(r"iiif-.*\.json$", name)]
        return {name: json.loads(archive.read(name)) for name in names}


def test_every_published_document_parses(published):
    assert len(published) == 54
    imageless = set()
    for name, document in published.items():
        found = parse(document)
        assert found, name
        if kind(document) == "manifest":
            assert all(page.fields["title"] and not page.fault for page in found), name
            if not all(page.pictures for page in found):
                imageless.add(name.rpartition("/")[2])
    assert imageless == {"0002-mvm-audio.json", "0283-missing-image.json"}


def test_published_manifests_list_from_a_local_server(published, server):
    for name, document in published.items():
        if kind(document) == "manifest":
            local = re.sub(r"https?://", server.url + "/", json.dumps(document))
            url = server.put("/m", local.encode())
            with scan(url) as entries:
                assert len({entry.path for entry in entries}) >= len(parse(document)), name
                assert all(entry.uri.startswith(url + "#") for entry in entries)
    assert set(server.asked) == {"/m"}
