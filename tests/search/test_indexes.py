from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from calliindex.search.factory import build_index, load_index
from calliindex.search.ivf import EXACT_BELOW
from calliindex.vocabulary import Search
from tests.search.helpers import assert_same, scribble_points, true_distances

POINTS = scribble_points(EXACT_BELOW)
QUERIES = scribble_points(60, seed=1)
TRUTH = true_distances(POINTS, QUERIES)
LEAST_RECALL = {Search.IVF: 0.75, Search.LSH: 0.6, Search.SPECTRAL: 0.85}
every_kind = pytest.mark.parametrize("kind", Search)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module", params=Search)
def built(request, tmp_path_factory):
    index = build_index(request.param, POINTS)
    folder = tmp_path_factory.mktemp("index") / "new"
    index.save(folder)
    return request.param, index, folder


def test_finds_neighbours_with_their_exact_distances(built):
    kind, index, _ = built
    found = index.search(QUERIES, 10)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(TRUTH, found.ids, axis=1))
    assert (np.diff(found.distances) >= 0).all()
    assert all(len(set(row)) == 10 for row in found.ids)
    assert (found.distances <= np.sort(TRUTH)[:, 9:10]).mean() >= LEAST_RECALL.get(kind, 1)


def test_a_library_point_finds_itself(built):
    assert built[1].search(POINTS[::500], 1).ids[:, 0].tolist() == list(range(0, len(POINTS), 500))


@pytest.mark.parametrize("k", [2, 30])
def test_a_loaded_index_answers_alike_in_any_batch_from_any_thread(built, k):
    kind, index, folder = built
    loaded = load_index(kind, folder)
    with ThreadPoolExecutor(3) as pool:
        singly = list(pool.map(lambda query: loaded.search(query[None], k).ids[0], QUERIES[:12]))
    np.testing.assert_array_equal(singly, index.search(QUERIES, k).ids[:12])


def test_a_loaded_index_can_be_saved_again(built, tmp_path):
    kind, index, folder = built
    load_index(kind, folder).save(tmp_path)
    assert_same(load_index(kind, tmp_path).search(QUERIES, 5), index.search(QUERIES, 5))


def test_thread_count_changes_nothing(built, tmp_path):
    kind, index, folder = built
    with threadpool_limits(2):
        again = build_index(kind, POINTS)
        found = again.search(QUERIES, 10)
    again.save(tmp_path)
    assert_same(found, index.search(QUERIES, 10))
    for file in folder.iterdir():
        assert file.read_bytes() == (tmp_path / file.name).read_bytes(), file.name


def test_rows_are_full_even_when_the_probed_buckets_are_too_small(built):
    ids = built[1].search(QUERIES[:2], 15_000).ids
    assert ids.min() >= 0
    assert len(set(ids[0])) == 15_000


@every_kind
@pytest.mark.parametrize("size", [0, 1, 2, 7])
def test_tiny_libraries_are_exact_and_padded(kind, size, tmp_path, capfd):
    build_index(kind, POINTS[:size]).save(tmp_path)
    index = load_index(kind, tmp_path)
    found = index.search(QUERIES, 9)
    assert len(index) == size
    np.testing.assert_array_equal(found.distances[:, :size], np.sort(TRUTH[:, :size]))
    assert (found.ids[:, size:] == -1).all()
    assert np.isposinf(found.distances[:, size:]).all()
    assert (found.distances.dtype, found.ids.dtype) == (np.float32, np.int64)
    assert index.search(QUERIES[:0], 3).ids.shape == (0, 3)
    assert capfd.readouterr() == ("", "")


@every_kind
def test_a_library_of_one_repeated_point(kind):
    size = EXACT_BELOW if kind is Search.IVF else 500
    found = build_index(kind, np.repeat(POINTS[:1], size, axis=0)).search(QUERIES, 3)
    assert (found.distances == TRUTH[:, :1]).all()
    assert all(len(set(row)) == 3 for row in found.ids)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    kind=st.sampled_from([Search.LINEAR, Search.IVF]),
    values=st.lists(st.sampled_from([0, 1, 254, 255]), min_size=1, max_size=3),
    size=st.integers(1, 2500),
    count=st.sampled_from([1, 7, 40]),
    k=st.sampled_from([1, 4, 150]),
)
def test_exact_search_gives_ties_to_the_lower_id(kind, values, size, count, k):
    rng = np.random.default_rng(size)
    points = rng.choice(np.array(values, np.uint8), (size, 4)).repeat(32, axis=1)
    queries = rng.choice(np.array([0, 1, 255], np.uint8), (count, 128))
    truth = true_distances(points, queries)
    found = build_index(kind, points).search(queries, min(k, size))
    np.testing.assert_array_equal(found.ids, np.argsort(truth, kind="stable")[:, :k])
    np.testing.assert_array_equal(found.distances, np.sort(truth)[:, :k])


def test_queries_beyond_one_batch_keep_their_order():
    index = build_index(Search.LINEAR, POINTS[:1500])
    assert index.search(POINTS[:1500], 1).ids[:, 0].tolist() == list(range(1500))


@every_kind
@pytest.mark.parametrize("bad", [POINTS[:4].astype(np.float32), POINTS[:4, :64], POINTS[0]])
def test_other_arrays_are_refused(kind, bad):
    with pytest.raises(ValueError, match="uint8"):
        build_index(kind, bad)
    with pytest.raises(ValueError, match="uint8"):
        build_index(kind, POINTS[:4]).search(bad, 1)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_file_is_noticed_on_loading(built, kept, tmp_path):
    kind, index, folder = built
    for name in (file.name for file in folder.iterdir()):
        index.save(tmp_path)
        data = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(data[: int(len(data) * kept)])
        with pytest.raises(ValueError, match=r"EOF|mmap length"):
            load_index(kind, tmp_path)
