import numpy as np
import pytest
from PIL import Image

from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.output import save_report
from calliindex.benchmarks.recognition.accuracy import accuracies, calibration_error
from calliindex.benchmarks.recognition.choices import Protocol, Split
from calliindex.benchmarks.recognition.encoder import precision
from calliindex.benchmarks.recognition.inputs import CHANGES, changed, rough_crops
from calliindex.benchmarks.recognition.run import Data, benchmark_recognition
from calliindex.benchmarks.render import png
from calliindex.errors import UsageError
from calliindex.imaging.decode import decode
from calliindex.style.summary import Summary
from tests.support import page_of, sample_images, write_files


def trial(truth, style, confidence=1.0):
    return truth, Summary(style, confidence, {}, False, {})


def labelled_folder(folder, rows, extra=()):
    files = {f"{s}/{n}.png": sample_images(s)[n] for s in ("seal", "standard") for n in rows}
    files |= dict(extra)
    lines = [f"{path},{path.split('/')[0]},{path.split('/')[0]}-font\n" for path in files]
    return write_files(folder, files | {"labels.csv": "path,style,group\n" + "".join(lines)})


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("recognition")
    test = labelled_folder(root / "test", range(14), {"seal/corrupt.png": b"not an image"})
    return labelled_folder(root / "train", range(14, 20)), test


@pytest.fixture(scope="module")
def report(folders):
    quick = ("characters", "changes", "libraries", "own-labels", "similar", "speed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALLIINDEX_WORKERS", "1")
        return benchmark_recognition(Data(*folders), list(map(Protocol, quick)))


def rows(report, title):
    (table,) = (table for table in report.tables if table.title.startswith(title))
    return table.rows


def test_an_unreadable_image_counts_as_wrong(report):
    empty, full = rows(report, "One character")
    assert (empty["library"], full["library"], empty["asked"]) == ("empty", "full", 29)
    assert 0.5 <= empty["seal"] <= 14 / 15


def test_every_change_and_kind_of_library_has_a_row(report):
    assert [row["change"] for row in rows(report, "Mean accuracy")] == ["none", *CHANGES]
    assert len({row["library"] for row in rows(report, "Small and lopsided")}) == 5
    assert rows(report, "7 characters")[0]["mean"] == 1


def test_dinov2_is_left_out_with_a_note(report):
    (similar,) = rows(report, "Similar")
    assert 0.9 < similar["precision@5"] <= 28 / 29  # The corrupt image has no hits.
    assert any("--dinov2" in note for note in report.notes)


def test_missing_inputs_are_refused(folders):
    _, test = folders
    with pytest.raises(UsageError, match="needs --train"):
        benchmark_recognition(Data(test=test), [Protocol.LIBRARIES])
    with pytest.raises(UsageError, match="needs --glyphs with styles and split=train"):
        benchmark_recognition(Data(split=Split.TRAIN), [Protocol.GLYPHS])
    with pytest.raises(UsageError, match="ONNX"):
        benchmark_recognition(Data(test=test, dinov2=test / "labels.csv"))


def test_the_command_asks_one_split_of_the_pages_as_a_query_does(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLIINDEX_WORKERS", "2")
    labels = "path,style,split\na.png,seal,train\nb.png,seal,test\nc.png,seal,test\n"
    page = page_of(sample_images("seal")[:8])
    pages = write_files(
        tmp_path / "p", {"a.png": page, "b.png": b"", "c.png": b"", "labels.csv": labels}
    )
    options = ("--pages", pages, "--split", "train", "--protocol", "pages", "--json")
    (table,) = cli("benchmark", "recognition", *options).record["tables"]
    (row,) = table["rows"]
    assert (row["asked"], row["pages right"]) == (1, 1)
    said = cli("query", "style", pages / "a.png", "--json").record
    assert row["calibration error"] == pytest.approx(1 - said["confidence"], abs=1e-3)


@pytest.mark.parametrize(("paper", "ink"), [(230, 20), (20, 230)])
def test_crops_are_tightened_to_the_ink_and_padded_with_the_paper(paper, ink):
    pixels = np.full((40, 60), paper, np.uint8)
    pixels[10:30, 20:50] = ink
    assert np.array_equal(changed(pixels, "cropped to the ink"), np.full((20, 30, 3), ink))
    loose = np.pad(pixels, (30, 60), constant_values=paper)
    assert np.array_equal(changed(pixels, "loosely padded")[..., 0], loose)


def test_thirty_rough_crops_are_taken_from_all_over_a_page():
    page = Sample("a.png", png(Image.new("RGB", (700, 50), "tan")), "seal")
    crops = list(rough_crops(page, [(10 * n, 5, 20, 30) for n in range(60)], "pages"))
    assert [crop.path for crop in crops] == [f"a.png/{20 * n},5.jpg" for n in range(30)]
    assert [crop.pixels().shape for crop in crops[:2]] == [(36, 23), (36, 26)]


def test_the_report_can_be_saved(report, tmp_path):
    save_report(report, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == len(report.plots) > 0


def test_the_mean_weighs_styles_alike():
    asked = [trial("seal", "seal")] * 9 + [trial("cursive", None)]
    assert accuracies(asked) == {"seal": 1, "cursive": 0, "mean": 0.5}


def test_calibration_errors_of_opposite_sign_do_not_cancel():
    asked = [trial("a", "a", 0.6), trial("a", "a", 0.6), trial("a", "a", 1.0), trial("a", "b", 1.0)]
    assert calibration_error(asked) == pytest.approx(0.45)


def test_a_question_is_not_its_own_hit():
    vectors = np.repeat(np.eye(2), 5, axis=0)
    assert precision(vectors, list("aaaaabbbbb")) == pytest.approx(0.8)


@pytest.mark.parametrize("change", CHANGES)
def test_each_change_alters_the_picture(change):
    pixels = decode(sample_images("seal")[0])
    assert not np.array_equal(changed(pixels, change)[..., 0], np.atleast_3d(pixels)[..., 0])
