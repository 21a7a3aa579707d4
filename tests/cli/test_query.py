import pytest
from PIL import Image

from calliindex.cli.demo import SAMPLE
from tests.support import run_process, sample_images, styled_folder, write_files


@pytest.fixture
def questions(cli, tmp_path):
    cli("enqueue", styled_folder(tmp_path / "library", 12))
    files = {"a.png": sample_images("seal")[15], "b.png": b"junk", ".DS_Store": b"x"}
    folder = write_files(tmp_path / "questions", files)
    Image.new("L", (80, 80), 240).save(folder / "c.png")
    return folder


@pytest.mark.parametrize("method", ["auto", "sift", "gabor", "gist"])
def test_each_input_gets_an_answer_in_order(cli, questions, method):
    before = cli("status", "--json").record
    result = cli("query", "style", questions, "--method", method, "--json")
    seal, junk, blank = result.records
    assert result.code == 1
    assert seal["style"] == seal["characters"][0]["style"] == "seal"
    assert sum(seal["scores"].values()) == pytest.approx(1)
    assert 0 < seal["confidence"] <= 1
    assert set(junk) == {"path", "error"}
    assert (blank["style"], blank["characters"]) == (None, [])
    assert cli("status", "--json").record == before


def test_a_blank_image_is_said_to_have_no_writing(cli, questions):
    result = cli("query", "style", questions / "c.png")
    assert (result.code, result.out.split("\t")[1]) == (0, "no writing found\n")


def test_a_file_name_cannot_steer_the_terminal(cli, questions):
    file = (questions / "a.png").rename(questions / "[red]\x1b[2J.png")
    assert "[red]\\x1b[2J.png" in cli("query", "style", file).out


def test_onnx_runtime_sets_up_no_telemetry(home, tmp_path):
    """With it on, the runtime leaves a device id and a queue of events in the user's folder."""
    environment = {"HOME": str(tmp_path), "CALLIINDEX_HOME": str(home)}
    assert run_process("query", "style", SAMPLE / "unseen/seal-1.png", env=environment).code == 0
    assert list(tmp_path.rglob("*")) == []
