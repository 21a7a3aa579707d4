"""Only examples have SIFT points and textures, whenever their labels come and go."""

import io
from collections import Counter

import PIL.Image
import pytest
from sqlalchemy import delete, event, select

from calliindex.jobs.runner import run_batch
from calliindex.services.admin.check.repair import inspect, repair
from calliindex.services.admin.status import read_status
from calliindex.services.annotations import labels
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.services.pipeline import describe
from calliindex.services.pipeline.encode import describe_file, encoders
from calliindex.services.pipeline.models import embedding_version
from calliindex.settings import load_settings
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import (
    Character,
    Feature,
    Image,
    Job,
    LibraryEntry,
    LibraryVersion,
    Model,
)
from calliindex.vocabulary import StyleMethod
from tests.faults.library import contents, count_jobs
from tests.support import drain, page_of, sample_images, with_settings, write_files

SEALS = sample_images("seal")
FILES = {"one.png": SEALS[0], "page.png": page_of(SEALS[1:5], rows=2)}


def deliver(context, folder, files=FILES, **options):
    take_in(context, [str(write_files(folder, files))], Options(**options))


def label_all(context, style):
    with context.database.read() as session:
        ids = session.scalars(select(Image.id)).all()
    labels.set_style(context, ids, style)


def assert_library_has(context, styles):
    """And that nothing else has more than the encoder's row."""
    with context.database.read() as session:
        assert Counter(session.scalars(select(LibraryEntry.style))) == styles
        held = Counter(session.scalars(select(Feature.character_id)))
        for one in session.scalars(select(Character)):
            assert held[one.id] == (4 if one.is_example else 1)
        library = session.get(LibraryVersion, 1)
    assert read_status(context).descriptors == (library.points if library else 0)
    assert list(inspect(context)) == []


def test_a_later_label_gives_the_features_that_one_at_ingest_does(context, tmp_path):
    context = with_settings(context, workers=1)
    deliver(context, tmp_path, style="seal")
    run_batch(context, JobKind.INGEST, "test")
    assert count_jobs(context, Job.kind == JobKind.DESCRIBE) == 0
    drain(context)
    assert_library_has(context, {"seal": 5})
    at_ingest = contents(context)

    label_all(context, None)
    drain(context)
    assert_library_has(context, {})
    label_all(context, "seal")
    drain(context)
    assert_library_has(context, {"seal": 5})
    later = contents(context)
    assert all(later[table] == at_ingest[table] for table in ("features", "characters", "library"))


def test_an_unlabelled_ingest_only_encodes_and_writes_each_character_once(context, tmp_path):
    written = []
    deliver(context, tmp_path)
    event.listen(context.database.engine, "before_cursor_execute", lambda *a: written.append(a[2]))
    drain(with_settings(context, workers=1))
    assert sum(one.startswith("INSERT INTO characters") for one in written) == 1
    # The dictionary is indexed by style, which is predicted afterwards.
    updates = [one for one in written if one.startswith(("UPDATE characters", "UPDATE labels"))]
    assert {one.partition("=")[0] for one in updates} == {"UPDATE characters SET current_style"}
    assert_library_has(context, {})


def test_a_labelled_books_pages_are_described_once(context, tmp_path):
    first, second = (PIL.Image.open(io.BytesIO(one)) for one in FILES.values())
    first.save(book := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    deliver(context, tmp_path, {"book.tif": book.getvalue()}, style="seal")
    for kind in (JobKind.INGEST, JobKind.DESCRIBE):
        run_batch(with_settings(context, workers=1), kind, "test")
    assert not run_batch(context, JobKind.DESCRIBE, "test")
    drain(context)
    assert_library_has(context, {"seal": 5})


@pytest.mark.parametrize(
    ("before", "meanwhile"), [(None, "seal"), ("seal", None), ("seal", "clerical")]
)
def test_a_label_that_changes_while_a_page_is_described(
    context, tmp_path, monkeypatch, before, meanwhile
):
    def prepare(*given):
        monkeypatch.setattr(describe, "prepare", real)
        batch = real(*given)
        label_all(context, meanwhile)
        return batch

    deliver(context, tmp_path, {"one.png": SEALS[0]})
    drain(context)
    label_all(context, "seal")
    label_all(context, before)
    real = describe.prepare
    monkeypatch.setattr(describe, "prepare", prepare)
    drain(context)
    assert describe.prepare is real
    assert_library_has(context, {meanwhile: 1} if meanwhile else {})


def test_an_examples_lost_points_are_found_and_made_again(context, tmp_path):
    deliver(context, tmp_path, {"one.png": SEALS[0]}, style="seal")
    drain(context)
    with context.database.write() as session:
        others = select(Model.id).where(Model.name != embedding_version())
        session.execute(delete(Feature).where(Feature.model_id.in_(others)))
    assert [one.state for one in repair(context, lambda: drain(context), True)] == ["repaired"]
    assert_library_has(context, {"seal": 1})


@pytest.mark.parametrize("method", StyleMethod)
def test_a_question_gets_only_what_its_method_needs(method):
    settings = load_settings()
    (page,) = describe_file(SEALS[0], settings, method=method)
    assert set(page.characters[0].features) == {
        embedding_version(),
        encoders(settings)[method].name,
    }
