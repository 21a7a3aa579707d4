import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from calliindex.benchmarks.dataset import Sample, load_samples
from calliindex.benchmarks.output import save_report
from calliindex.benchmarks.writer import measures, pen, speed, splits
from calliindex.benchmarks.writer import trials as writer_trials
from calliindex.benchmarks.writer.choices import WriterProtocol
from calliindex.benchmarks.writer.run import benchmark_writer
from calliindex.benchmarks.writer.trials import Answer, fresh_processes
from calliindex.errors import UsageError
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.published.model import PublishedModel
from tests.support import write_files
from tests.writer.published.drawing import GLYPHS, written


def archive(folder, hands=4, characters=GLYPHS, samples=5, blank=()):
    rows, files = ["path,writer,character"], {}
    for key in ((h, c, s) for h in range(hands) for c in characters for s in range(samples)):
        picture = np.full((64, 64), 255, np.uint8) if key in blank else written(*key)
        path = "{}-{}-{}.png".format(*key)
        files[path] = cv2.imencode(".png", picture)[1].tobytes()
        rows.append(f"{path},hand {key[0]},{key[1]}")
    return write_files(folder, {**files, "labels.csv": "\n".join(rows)})


def in_this_process(patch):
    patch.setenv("CALLIINDEX_WORKERS", "1")
    patch.setattr(writer_trials, "fresh_processes", ThreadPoolExecutor)
    patch.setattr("calliindex.benchmarks.writer.run.map_images", lambda *call: list(map(*call)))


def rows_of(report, title):
    return next(table.rows for table in report.tables if table.title.startswith(title))


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The whole benchmark, with its trials in this process, and what each model saw."""
    folder = tmp_path_factory.mktemp("writers")
    writers = archive(folder / "writers", blank=[(0, "十", 0)])
    calligraphers = archive(folder / "calligraphers", hands=3, samples=1)
    exclude = archive(folder / "shared", hands=1, characters="十口", samples=1)
    fits = []

    def watch(patch, kind, question):
        fit, ask = kind.fit, getattr(kind, question)

        def watched_fit(enrolled):
            model = fit(enrolled)
            fits.append((model, {e.features.packed for e in enrolled}, set()))
            return model

        def watched_ask(model, specimen):
            questioned = next(seen for fitted, _, seen in fits if fitted is model)
            questioned.add(specimen.features.packed)
            return ask(model, specimen)

        patch.setattr(kind, "fit", watched_fit)
        patch.setattr(kind, question, watched_ask)

    with pytest.MonkeyPatch.context() as patch:
        in_this_process(patch)
        watch(patch, AutoModel, "examine")
        watch(patch, PublishedModel, "compare")
        report = benchmark_writer(
            writers, calligraphers, exclude=exclude, protocols=list(WriterProtocol)[:6]
        )
    return report, fits


def test_no_questioned_sample_reaches_a_fit(watched):
    _, fits = watched
    assert {type(model) for model, _, _ in fits} == {AutoModel, PublishedModel}
    for _, enrolled, questioned in fits:
        assert enrolled
        assert questioned
        assert not enrolled & questioned


def test_the_table_asks_every_sample_and_counts_the_blank_one_as_wrong(watched):
    rows = [row for row in rows_of(watched[0], "Leave-one-out") if row["characters"] == 1]
    assert [row["asked"] for row in rows] == [120] * 10
    named = {row["recogniser"]: row for row in rows}
    assert named["WDIH alone"]["rejected"] == 1 / 120
    assert 0.9 < named["auto, none rejected"]["identified"] <= 119 / 120
    assert min(row["identified"] for row in rows) > 0.8
    equal = [row["rejected"] for name, row in named.items() if "voting" in name]
    assert equal == [equal[0]] * 3


def test_every_protocol_reports(watched, tmp_path):
    report, _ = watched
    asked = {
        (row["protocol"], row["characters"], row["measure"]): row["asked"]
        for row in rows_of(report, "Accuracy")
    }
    assert asked["leave-one-out", 3, "right, none rejected"] == 4 * 5 * 2
    assert asked["leave-one-out", 1, "right, 22.46% rejected"] == 120
    assert asked["3 enrolled samples", 3, "right, none rejected"] == 4 * 5 * 2
    assert asked["open-set", 5, "strangers named"] == 2 * 5
    assert asked["open-set", 5, "enrolled named rightly"] == 2 * 5
    assert asked["other-characters", 3, "right, none rejected"] == 3 * 4 * 5
    assert asked["calligraphers", 1, "right, none rejected"] == 3 * 6 - 2
    verified = {row["protocol"] for row in rows_of(report, "Confidence") if row["Cllr"] is not None}
    assert verified == {"open-set", "other-characters", "calligraphers"}
    lines = {plot.title: next(iter(plot.lines.values())) for plot in report.plots}
    assert {title: [x for x, _ in line] for title, line in lines.items()} == {
        "By characters": [1, 2, 3, 5],
        "By votes": [1, 2, 3, 4],
        "By enrolled samples": [1, 2, 3, 4],
        "By writers": [2, 4],
    }
    save_report(report, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_grid_questions_the_other_page_and_counts_strangers_apart(pens, tmp_path, monkeypatch):
    monkeypatch.setattr(pen, "_DRAWS", {2: 4})
    monkeypatch.setattr(pen, "worker_pool", lambda: ThreadPoolExecutor(1))
    files = {f"{h}-{n}.png": pens.letter(h, n) for h in range(3) for n in range(2)}
    files["labels.csv"] = "\n".join(["path,writer", *(f"{name},{name[0]}" for name in files)])
    report = benchmark_writer(None, None, pen_pages=write_files(tmp_path, files))
    grid = {(row["enrolled"], row["question"]): row for row in rows_of(report, "Pen pages: verd")}
    assert [grid[2, kind]["asked"] for kind in ("1", "10", "a page")] == [36, 36, 12]
    assert (grid[2, "a page"]["named rightly"], grid[2, "a page"]["strangers named"]) == (1, 0)
    assert (grid[3, "a page"]["first"], grid[3, "a page"]["strangers named"]) == (1, None)
    assert len(rows_of(report, "Pen pages: a line")) == 6
    assert rows_of(report, "Pen pages: one hand")[-1]["pairs"] == 15
    assert rows_of(report, "Pen pages: grouping")[0]["adjusted Rand index"] == 1
    assert [plot.title for plot in report.plots] == ["Tippett plot"]


def test_names_are_questioned_on_another_medium(pens, tmp_path, monkeypatch):
    monkeypatch.setattr(pen, "_DRAWS", {2: 2})
    monkeypatch.setattr(pen, "map_images", lambda *call: list(map(*call)))
    pens.write_names(tmp_path, hands=3, characters=4, split="pen-test")
    (table,) = benchmark_writer(None, None, glyphs=tmp_path).tables
    assert [(row["question"], row["asked"]) for row in table.rows][-1] == ("all", 6)
    assert table.rows[-1]["first"] == 1


def test_speed_is_measured_on_libraries_of_both_sizes(tmp_path, monkeypatch, cli):
    sizes = []

    def run_command(settings, words):
        monkeypatch.setenv("CALLIINDEX_HOME", str(settings.home))
        assert cli(*words).code == 0
        sizes.append(cli("status", "--json").record["writers"])

    monkeypatch.setattr(speed, "run_command", run_command)
    monkeypatch.setattr(speed, "_RUNS", 1)
    monkeypatch.setattr(speed, "_FEW_WRITERS", 2)
    samples = load_samples(archive(tmp_path / "in", hands=2, characters="十", samples=2))
    (table,) = speed.measure_speed(samples, many=5)
    assert sizes == [2, 2, 3, 5, 5, 6]
    assert len(table.rows) == 3


def test_the_adjusted_rand_index_on_known_groupings():
    assert measures.adjusted_rand("aabb", [2, 2, 1, 1]) == 1
    assert measures.adjusted_rand("aabb", [1, 2, 1, 2]) == pytest.approx(-0.5)
    assert measures.adjusted_rand("aabc", [1, 1, 2, 2]) == pytest.approx(4 / 7)


def test_results_do_not_depend_on_the_processes(tmp_path, monkeypatch):
    folder = archive(tmp_path, hands=3, characters="十口", samples=2)
    in_this_process(monkeypatch)
    alone = benchmark_writer(folder, None, protocols=[WriterProtocol.LEAVE_ONE_OUT])
    monkeypatch.setenv("CALLIINDEX_WORKERS", "2")
    monkeypatch.setattr(writer_trials, "fresh_processes", fresh_processes)
    assert alone == benchmark_writer(folder, None, protocols=[WriterProtocol.LEAVE_ONE_OUT])


def test_a_protocol_that_cannot_run_says_what_it_needs(tmp_path):
    with pytest.raises(UsageError, match="Nothing can be measured"):
        benchmark_writer(None, None)
    with pytest.raises(UsageError, match="two samples of each character"):
        benchmark_writer(archive(tmp_path, samples=1), None, protocols=[WriterProtocol.SAMPLES])


def labelled(writers=6, characters="abcdefghijklmno", samples=10):
    keys = [(f"w{w}", c, s) for w in range(writers) for c in characters for s in range(samples)]
    return [Sample(str(key), str(key).encode(), writer=key[0], character=key[1]) for key in keys]


def questioned(trial):
    return {item for case in trial.cases for item in case.items}


def test_a_copy_of_an_image_is_used_once():
    samples = labelled()
    assert splits.as_items(samples + samples[:9]) == splits.as_items(samples)


def test_the_splits_have_the_stated_sizes():
    items = splits.as_items(labelled())
    assert [len(trial.enrolled) for trial in splits.leave_one_out(items)] == [6 * 15 * 9] * 10
    assert [len(trial.enrolled) for trial in splits.few_samples(items)] == [6 * 15 * 3] * 10
    assert [len(trial.enrolled) for trial in splits.open_set(items)] == [3 * 15 * 9] * 10
    for trial in splits.other_characters(items):
        assert len({item.character for item in trial.enrolled}) == 8
        assert {len(case.items) for case in trial.cases} == {7}


def test_every_point_of_the_curve_by_samples_asks_the_same_questions():
    curve = splits.by_samples(splits.as_items(labelled()))
    assert len({frozenset().union(*map(questioned, trials)) for trials in curve.values()}) == 1
    assert {count: len(trials[0].enrolled) for count, trials in curve.items()} == {
        count: 6 * 15 * count for count in (1, 2, 3, 5, 9)
    }


def test_text_independent_questions_share_no_character_with_the_enrolment():
    items = splits.as_items(labelled())
    unknown = splits.unknown_characters(items, unaskable={0, 1})
    assert set().union(*map(questioned, unknown)) == set(items[2:])
    assert not any(trial.named for trial in unknown)
    for trial in unknown + splits.other_characters(items):
        assert not {i.character for i in trial.enrolled} & {i.character for i in questioned(trial)}


def answers(*pairs):
    return [Answer("auto", "w", 1, False, right, True, strength) for right, strength in pairs]


def test_rejection_takes_the_weakest_answers():
    kept = measures.rejecting(answers((True, 0.9), (False, 0.2), (False, 0.8), (True, 0.7)), 0.25)
    assert (measures.identified(kept), measures.rejected(kept)) == (2 / 3, 0.25)


def test_calibration_error_is_the_gap_within_bins():
    honest = answers(*[(True, 0.75)] * 3, (False, 0.75))
    assert measures.calibration_error(honest) == 0
    assert measures.calibration_error(honest + answers((False, 1.0))) == pytest.approx(0.2)


def test_verification_errors_on_known_ratios():
    assert measures.equal_error_rate([1, 2], [-1, 0]) == 0
    assert measures.equal_error_rate([0, 2, 3, 4], [-3, -2, -1, 1]) == 0.25
    assert measures.equal_error_rate([0, 0], [0, 0]) == 0.5
    assert measures.cllr([0], [0]) == pytest.approx(1)
    assert measures.cllr([1], [-1]) == pytest.approx(math.log2(1.1))
