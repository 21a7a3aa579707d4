import numpy as np
import pytest
import redis
from sqlalchemy import create_engine, inspect, text

from calliindex.benchmarks.dataset import load_samples
from calliindex.benchmarks.distorted import write_archive
from calliindex.benchmarks.ingest import scale
from calliindex.benchmarks.search import similar
from tests.support import styled_folder, write_files


@pytest.fixture
def ingest(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLIINDEX_WORKERS", "1")
    source = styled_folder(tmp_path / "source")
    return lambda *options: cli("benchmark", "ingest", "--source", source, "--json", *options)


def tables_of(url):
    engine = create_engine(url)
    try:
        return inspect(engine).get_table_names()
    finally:
        engine.dispose()


def test_distorted_images_all_differ_and_keep_their_styles(tmp_path):
    real = load_samples(styled_folder(tmp_path / "source"))
    made = load_samples(write_archive(real, range(3, 21), tmp_path / "made.zip"))
    assert len({sample.data for sample in made}) == 18
    assert sum(sample.style == "seal" for sample in made) == 9


def test_a_library_is_grown_added_to_and_kept(ingest, tmp_path, home, monkeypatch):
    monkeypatch.setattr(scale, "in_fresh_process", lambda call, *given: call(*given))
    monkeypatch.setattr(scale, "_QUERY_RUNS", 1)
    result = ingest("--protocol", "scale", "--characters", 20, "--keep", tmp_path / "kept")
    sizes, _, flags, queries, unlabelled = (table["rows"] for table in result.record["tables"])
    assert [row["characters"] for row in sizes] == [2, 20]
    assert [row["characters"] for row in queries] == [2, 21]
    assert flags[0]["share that agree"] == 1
    assert unlabelled[0]["characters"] == 2
    assert "A cold query" in result.err
    assert (tmp_path / "kept/library.sqlite3").exists()
    assert not list(home.iterdir())


def test_rates_leave_the_servers_empty(ingest, postgres_url, redis_url):
    servers = ("--database-url", postgres_url, "--broker-url", redis_url)
    (table,) = ingest("--protocol", "rates", "--rate-images", 4, *servers).record["tables"]
    assert [row["runner"] for row in table["rows"]] == ["bare loop", *["embedded", "Celery"] * 2]
    assert tables_of(postgres_url) == []
    assert redis.Redis.from_url(redis_url).dbsize() == 0


def test_servers_and_folders_in_use_are_refused(ingest, postgres_url, redis_url, tmp_path):
    servers = ("--database-url", postgres_url, "--broker-url", redis_url)
    redis.Redis.from_url(redis_url).set("theirs", 1)
    assert "has keys" in ingest(*servers).err
    engine = create_engine(postgres_url)
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE theirs (id int)"))
    engine.dispose()
    assert "has tables" in ingest(*servers).err
    assert tables_of(postgres_url) == ["theirs"]
    assert "is not empty" in ingest("--keep", tmp_path).err


def stand_in(folder, lost=0):
    """A checkout that only notes the files that it is given."""
    main = f"""
import json, pathlib, sys
log = pathlib.Path(__file__).parents[1] / "given"
if sys.argv[1] == "enqueue":
    log.write_text(" ".join(sorted(path.name for path in pathlib.Path(sys.argv[2]).iterdir())))
print(json.dumps({{"images": len(log.read_text().split()) - {lost}, "characters": 77}}))
"""
    return write_files(folder, {"calliindex/__init__.py": "", "calliindex/__main__.py": main})


def test_another_checkout_is_timed_on_the_same_unlabelled_files(ingest, tmp_path, home):
    other = stand_in(tmp_path / "other")
    options = ("--protocol", "against", "--against", other, "--rate-images", 3, "--rounds", 1)
    (table,) = ingest(*options).record["tables"]
    theirs, ours = table["rows"]
    assert (other / "given").read_text() == "000000.png 000001.png 000002.png"
    assert (theirs["characters"], ours["characters"], ours["images"]) == (77, 3, 3)
    ratio = ours["times the other's rate, wall"]
    assert ratio == pytest.approx(theirs["wall s"] / ours["wall s"], abs=1e-3)
    assert not list(home.iterdir())


def test_a_checkout_must_be_imported_and_store_every_file(ingest, tmp_path):
    assert "finds no calliindex" in ingest("--against", tmp_path).err
    assert "stored 0 of 1 files" in ingest("--against", stand_in(tmp_path / "other", lost=1)).err
    assert "Give --against" in ingest("--protocol", "against").err
    assert "give --against" in ingest("--pages", tmp_path).err


def test_similar_search_is_measured_beside_exact_search():
    vectors = np.random.default_rng(0).standard_normal((1050, 128), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert len(np.unique(similar.multiply(vectors[:50], 300), axis=0)) == 300
    (table,) = similar.run(vectors[:50], vectors[50:], 300).tables
    assert [row["recall@10"] for row in table.rows] == [1, 1]
