"""Real pages that are worn, turned, crowded or blank, through `query style`."""

import zipfile

import cv2
import numpy as np
import pytest

from calliindex.containers import centre
from tests.style.test_fusion import ringed


@pytest.fixture
def ask(cli, shared, tmp_path):
    def answer(name):
        with zipfile.ZipFile(shared / "data/faults.zip") as archive:
            return cli("query", "style", archive.extract(name, tmp_path), "--json").record

    return answer


def centres(answer):
    return np.array([centre(one["box"]) for one in answer["characters"]])


@pytest.mark.parametrize(
    ("name", "style", "count"),
    [
        ("blank-verso/ghost.jpg", None, 0),
        ("blank-verso/clean-blank.jpg", None, 0),
        ("colour-chart/colour-chart-seal.jpg", "seal", 16),
        ("colour-chart/colour-chart-cursive.jpg", "cursive", 12),
        ("colour-chart/colour-chart-clerical.jpg", "clerical", 20),
        ("facing-strip/facing-strip.jpg", "clerical", 20),
        ("interlinear/notes.png", "standard", 18),
        ("rough-pages/caoquanbei-047.jpg", "clerical", 3),
        ("sideways/sideways-standard.jpg", "standard", 24),
        ("sideways/sideways-cw-standard.jpg", "standard", 24),
        ("sideways/upside-down-standard.jpg", "standard", 24),
        ("skew/skew4-standard.jpg", "standard", 24),
        ("white-lid/white-lid-standard.jpg", "standard", 24),
    ],
)
def test_the_style_and_the_count(ask, name, style, count):
    answer = ask(name)
    assert (answer["style"], len(answer["characters"])) == (style, count)


@pytest.mark.parametrize("style", ["seal", "cursive"])
def test_skew_keeps_the_order(ask, style):
    clean, skewed = (centres(ask(f"skew/{one}-{style}.jpg")) for one in ("clean", "skew12"))
    plane = np.column_stack([clean, np.ones(len(clean))])
    assert (
        np.abs(plane @ np.linalg.lstsq(plane, skewed)[0] - skewed).max() < 20
    )  # A neighbour is over 60 px away.


def test_the_upper_register_comes_first(ask):
    y = centres(ask("two-registers/two-registers-cursive.jpg"))[:, 1]
    assert len(y) == 24
    assert y[:12].max() < y[12:].min()


def test_a_plaque_reads_from_the_right(ask):
    assert np.sign(np.diff(centres(ask("plaque/row.png"))[:, 0])).tolist() == [-1] * 3


def test_stamps_on_a_rubbing_are_found(ask):
    assert len(ask("rough-pages/caoquanbei-047.jpg")["seals"]) >= 3


def test_a_colophon_has_its_own_style(ask):
    answer = ask("rough-pages/yishan2.jpg")
    assert (answer["style"], set(answer["mixed"])) == ("seal", {"seal", "standard"})
    assert {one["style"] for one in answer["regions"] if one["role"] == "colophon"} == {"standard"}


def test_a_woodblock_opening_and_small_standard_script(ask):
    assert 190 <= len(ask("rough-pages/opening.jpg")["characters"]) <= 240
    album = ask("rough-pages/qianhouchibifu-scroll.webp")
    assert (album["style"], album["mixed"]) == ("standard", {})
    assert len(album["characters"]) > 900


@pytest.mark.parametrize("is_stored_first", [False, True])
def test_a_script_that_the_networks_doubt_can_be_taught(cli, tmp_path, is_stored_first):
    random = np.random.default_rng(0)
    for folder, count in (("taught", 12), ("asked", 10)):
        (tmp_path / folder).mkdir()
        for number in range(count):
            cv2.imwrite(tmp_path / folder / f"{number}.png", ringed(random))
    cli("label", "declare", "rings")
    if is_stored_first:
        cli("enqueue", tmp_path / "taught", "--wait")
    cli("enqueue", tmp_path / "taught", "--style", "rings", "--wait")
    assert cli("status", "--json").record["characters"] == 12
    answers = cli("query", "style", tmp_path / "asked", "--json").records
    assert [answer["style"] for answer in answers].count("rings") >= 7
