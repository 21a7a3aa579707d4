from calliindex.benchmarks.web import run
from calliindex.benchmarks.web.serving import Server
from tests.support import page_of, sample_images
from tests.web.browser.driving import library_of, serving


def test_the_gallery_is_served_from_libraries_of_both_sizes(monkeypatch, home):
    for name, value in {"_SMALL": 100, "_INGESTED": 10, "_ROUNDS": 1}.items():
        monkeypatch.setattr(run, name, value)
    rows = run._gallery(200)
    assert [row["page"] for row in rows][:3] == ["first", "one style", "deep"]
    assert all(row["ratio"] == row["ms at 200"] / row["ms at 100"] for row in rows)
    assert not list(home.iterdir())


def test_pages_are_timed_at_rest_and_while_queries_are_answered(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(run, "_ROUNDS", 2)
    page = page_of(sample_images("seal")[:16])
    with library_of(tmp_path_factory, {"p.png": page}) as library, serving(library) as url:
        rows, statuses = run._load(Server(url, 0), page, 2)
    assert [row["request"] for row in rows][:2] == ["thumbnail", "tile"]
    assert all(row["ratio"] == row["busy ms"] / row["idle ms"] for row in rows)
    assert statuses.keys() == {200}
