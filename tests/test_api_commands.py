"""The Python API's counterparts of the commands, its inputs, and what a notebook shows."""

import base64
import hashlib
import io
import json
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import update

from calliindex.api import Library
from calliindex.errors import BadInputError, UsageError
from calliindex.imaging.decode import decode
from calliindex.jobs import apart
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.uploads import Upload, take_uploads
from calliindex.store import queue
from calliindex.store.models import Job, Label
from calliindex.web.pages.rendering import report_file
from tests.support import page_of, sample_images, write_files

SEALS, STANDARDS = sample_images("seal"), sample_images("standard")
PAGE = page_of(STANDARDS[:4], rows=2)
WRITER = "<script>李</script>"


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """Each time that processes would have been started. No test may leave one unexplained."""
    calls = []
    monkeypatch.setattr(apart, "run_jobs_apart", calls.append)
    yield calls
    assert not calls


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("scans"), {"a.png": SEALS[0], "b.png": SEALS[1]})


@pytest.fixture(scope="module")
def shared_library(folder, tmp_path_factory):
    with Library.open(tmp_path_factory.mktemp("api")) as library:
        library.add(folder, style="seal", writer=WRITER)
        library.add(decode(PAGE), work="碑")
        yield library


@pytest.fixture
def library():
    with Library.open() as opened:
        yield opened


def test_listings(shared_library):
    images = shared_library.images()
    assert [(one.style, one.predicted) for one in images[1:]] == [
        ("seal", None),
        (None, "standard"),
    ]
    assert {one.path for one in shared_library.images("篆書")} == {"a.png", "b.png"}
    assert [(one.work, one.style) for one in shared_library.works()] == [("碑", "standard")]
    assert [(one.writer, one.images) for one in shared_library.writers()] == [(WRITER, 2)]
    assert [one.image for one in shared_library.review()] == [images[2].image]
    assert [one.kind for one in shared_library.jobs("done")].count("ingest") == 3
    assert shared_library.jobs("failed") == []


def test_arrays_and_pil_images_are_as_their_files(shared_library, folder):
    answer = shared_library.style(SEALS[0])
    with Image.open(folder / "a.png") as image:
        assert shared_library.style(image) == answer
        assert shared_library.style(np.asarray(image)) == answer
        assert "a.png" not in [one.path for one in shared_library.similar(image, other_works=True)]
        image.paste(0, (0, 0, 9, 9))
        with pytest.raises(BadInputError, match="no such image"):
            shared_library.parts(image)
    assert len(shared_library.history(decode(PAGE))) == 0
    assert [one.path for one in shared_library.hands(decode(PAGE))] == ["image 1"]
    added = shared_library.add(np.zeros(3))
    assert [(name, cause[:8]) for name, cause in added.failures] == [("image 1", "an array")]
    with pytest.raises(UsageError, match="not list"):
        shared_library.style([[0, 1]])


def pictures(html):
    return [decode(base64.b64decode(one)) for one in re.findall(r'base64,([^"]+)', html)]


def test_a_notebook_shows_crops_and_hits(shared_library):
    page, region, *characters = shared_library.parts(decode(PAGE))
    number = int(characters[1].target.partition(":")[2])
    crop = shared_library.crop(number)
    assert (crop.target, crop.box) == (characters[1].target, characters[1].box)
    assert np.array_equal(decode(crop._repr_png_()), crop.pixels)
    same = [np.int64(number), crop.target, SimpleNamespace(id=number), characters[1]]
    assert [one.box for one in shared_library.crops([region, *same])] == [region.box] + [
        crop.box
    ] * 4
    with pytest.raises(UsageError, match="character or a region"):
        shared_library.crop(page)

    hits = shared_library.similar(crop, top=6)
    assert hits[0].character_id == number
    html = hits._repr_html_()
    assert ("<script" in html, html.count("&lt;script&gt;李")) == (False, 2)
    assert len(pictures(html)) == 6
    assert np.abs(pictures(html)[0].astype(int) - crop.pixels).mean() < 3
    copy = pickle.loads(pickle.dumps(hits))
    assert (copy, copy.backlog) == (hits, hits.backlog)
    (shown,) = pictures(shared_library.similar(PAGE, top=1)._repr_html_())
    assert shown.shape[1] == 240
    assert shared_library.show([10**6] * 101)._repr_html_().endswith("<p>and 1 more</p>")


def test_pictures_of_an_answer_and_reports(shared_library):
    (marked,) = shared_library.mark(PAGE)
    assert np.ptp(np.asarray(marked), axis=2).max() > 50  # Its boxes are in colour.
    assert np.asarray(shared_library.explain(SEALS[2])).min() < 50
    report = shared_library.report(SEALS[2], writer=WRITER)
    assert report.comparison == shared_library.verify(WRITER, SEALS[2])
    assert "&lt;script&gt;李" in report_file(report)
    pair = shared_library.report(SEALS[2], against=[SEALS[3]])
    assert pair.comparison == shared_library.compare(SEALS[2], SEALS[3])


def test_tables_originals_and_backups(shared_library, tmp_path):
    shared_library.export_table(table := tmp_path / "table.jsonl")
    rows = [json.loads(line) for line in table.read_text("utf-8").splitlines()]
    assert [row["writer"] for row in rows] == [WRITER, WRITER, None]
    with pytest.raises(UsageError, match="exists"):
        shared_library.export_table(table)
    assert shared_library.export_originals(tmp_path / "originals").written == 3
    assert (tmp_path / "originals/images/a.png").read_bytes() == SEALS[0]

    assert shared_library.backup(file := tmp_path / "backup") == Library.verify_backup(file)
    assert Library.restore(file, tmp_path / "restored").damaged == []
    Library.upgrade(tmp_path / "restored")
    with Library.open(tmp_path / "restored") as restored:
        assert restored.images() == shared_library.images()
        with restored._context.database.write() as session:
            session.execute(update(Label).filter_by(image_id=1).values(current_style="cursive"))
        assert {one.state for one in restored.check(repair=False)} == {"found"}
        assert {one.state for one in restored.check()} == {"repaired"}
        restored.reindex()
        assert restored.check(repair=False) == []
    shared_library.copy_to(f"sqlite:///{tmp_path / 'copy.db'}")
    assert Library.verify_backup(tmp_path / "copy.db").damaged == []


def test_labelling_renaming_and_removing(library):
    first, second, third = SEALS[:3]
    for image, writer in ((first, "A"), (second, "B"), (third, "B")):
        take_uploads(library._context, [Upload(None, image)], Options(writer=writer))
    apart.run_jobs(library._context)
    assert library.declare("oracle bone")[-1] == library.styles()[-1] == "oracle bone"
    library.label(first, second, style="Oracle Bone")
    library.unlabel(second)
    labelled = [(one.image, one.style) for one in library.images() if one.style]
    assert labelled == [(hashlib.sha256(first).hexdigest(), "oracle bone")]

    character = library.parts(third)[-1].target
    for wrong in ("absent.png", character):
        with pytest.raises(BadInputError, match=wrong):
            library.remove(first, wrong)
    with pytest.warns(RuntimeWarning, match="not enrolled: no writing found"):
        library.erase(character)
    with pytest.raises(BadInputError, match="deleted"):
        library.crop(character)
    assert "no picture" in library.show([character])._repr_html_()
    library.remove(third)
    assert len(library.images()) == 2

    library.rename_writer("A", "C")
    library.merge_writers("B", into="C")
    library.alias("C", "D")
    library.alias("C", "B", remove=True)
    assert [(one.writer, one.images, one.other_names) for one in library.writers()] == [
        ("C", 2, ["D"])
    ]
    assert (library.remove_writer("D").deleted, library.images()) == (2, [])


def test_sources_are_scanned_and_failures_retried(monkeypatch, tmp_path):
    monkeypatch.setenv("CALLIINDEX_SETTLE_SECONDS", "0")
    sheet = "path,work\na.png,多寶塔碑\n".encode("big5")
    write_files(tmp_path, {"a.png": SEALS[0][:99], "labels.csv": sheet})
    with Library.open() as library:
        root = library.add_source(tmp_path, interval=60, encoding="big5")
        (source,) = library.sources()
        assert (source.source, source.interval) == (root, 60)
        assert [name[-5:] for name, _ in library.scan().failures] == ["a.png"]
        write_files(tmp_path, {"a.png": SEALS[0]})
        (failed,) = library.jobs("failed")
        assert [job.state for job in library.retry(failed.id).jobs] == ["done"]
        library.remove_source(source.id)
        assert (library.sources(), library.works()[0].work) == ([], "多寶塔碑")


def test_processes_are_started_for_a_long_book_but_not_for_its_first_step(library, started):
    page, book = Image.new("L", (8, 8)), io.BytesIO()
    page.save(book, "TIFF", save_all=True, append_images=[page] * queue.INTERACTIVE_UP_TO)
    assert [job.state for job in library.add(book.getvalue()).jobs] == ["done"]
    assert started.pop() == library._context.settings
    assert [job.kind for job in library.jobs("pending")].count("describe") == 33


@pytest.mark.parametrize(
    "left", [{"attempts": 1}, {"state": "running", "worker": "other", "lease_until": 1e12}]
)
def test_a_file_that_was_tried_or_is_held_by_another_is_not_done_in_place(library, started, left):
    take_uploads(library._context, [Upload(None, SEALS[0])], Options())
    with library._context.database.write() as session:
        session.execute(update(Job).values(left))
    apart.run_jobs(library._context)
    assert (started.pop(), library.images()) == (library._context.settings, [])
