import pytest
from prometheus_client import generate_latest
from sqlalchemy import select, update

from calliindex.errors import EmptyLibraryError
from calliindex.jobs.runner import run_batch
from calliindex.networks import manifest
from calliindex.services.admin.maintenance import request_outdated
from calliindex.services.admin.metrics import make_registry
from calliindex.services.annotations import labels
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.services.pipeline import describe, models
from calliindex.services.queries.recogniser import Recogniser
from calliindex.services.queries.similar import similar_to_file
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import (
    Example,
    Image,
    ImagePrediction,
    Job,
    LibraryVersion,
    Page,
    Prediction,
)
from calliindex.style import fusion
from calliindex.vocabulary import SiftRecipe, StyleMethod
from tests.support import drain, sample_images, styled_folder, with_settings, write_files

QUESTION = sample_images("seal")[15]


@pytest.fixture
def filled(context, tmp_path):
    folder = write_files(styled_folder(tmp_path / "in"), {"new.png": QUESTION})
    take_in(context, [str(folder)], Options())
    drain(context)
    return context


def maintain(context):
    with context.database.write() as session:
        request_outdated(context, session)
        return set(session.scalars(select(Job.kind).where(Job.state == "pending")))


def column(context, what):
    with context.database.read() as session:
        return set(session.scalars(select(what)))


def test_nothing_runs_when_nothing_changed(filled):
    assert maintain(filled) == set()
    labels.set_style(filled, sorted(column(filled, Image.id)), None)
    drain(filled)
    assert maintain(filled) == set()


def test_changed_settings_queue_only_what_they_bear_on(filled):
    assert maintain(with_settings(filled, vote_k=3)) == set()
    assert maintain(with_settings(filled, filter_k=2)) == {"refilter"}


def test_another_models_predictions_are_made_again(filled, monkeypatch):
    with filled.database.write() as session:
        session.execute(update(Prediction).values(value="cursive"))
    monkeypatch.setattr(fusion, "VERSION", 0)
    assert maintain(filled) == {"classify"}
    drain(filled)
    assert column(filled, ImagePrediction.model).pop().endswith("fusion-0")
    assert column(filled, Prediction.value) == {"seal"}
    assert maintain(filled) == set()


def test_a_new_recipe_is_swapped_in_whole_while_the_old_one_answers(filled, monkeypatch):
    monkeypatch.setattr(JobKind.DESCRIBE, "batch", 2)
    monkeypatch.setattr(queue, "PATIENCE_SECONDS", -1)  # Nothing waits its turn.
    before = Recogniser.load(filled, StyleMethod.SIFT).answer(QUESTION)
    changed = with_settings(filled, sift_recipe=SiftRecipe.LITERAL)
    maintain(changed)
    run_batch(changed, JobKind.DESCRIBE, "test")
    assert run_batch(changed, JobKind.REFILTER, "test")
    assert len(column(filled, Page.encoded_by)) == 2
    assert Recogniser.load(changed, StyleMethod.SIFT).answer(QUESTION) == before

    drain(changed)
    current = {models.feature_version(changed.settings)}
    assert column(filled, Page.encoded_by) == column(filled, LibraryVersion.described_by) == current
    assert Recogniser.load(changed, StyleMethod.SIFT).answer(QUESTION).scores != before.scores
    assert maintain(changed) == set()


def test_a_postponed_refiltering_outlives_an_image_that_is_given_up(filled, monkeypatch):
    def crash(*_):
        raise RuntimeError

    monkeypatch.setattr(queue, "PATIENCE_SECONDS", -1)
    changed = with_settings(filled, sift_recipe=SiftRecipe.LITERAL, workers=7)
    assert maintain(changed) == {"describe"}
    for kind in [JobKind.DESCRIBE] * 6 + [JobKind.REFILTER]:
        assert run_batch(changed, kind, "test")
    monkeypatch.setattr(describe, "prepare", crash)
    drain(changed)
    assert column(filled, LibraryVersion.described_by) == {models.feature_version(changed.settings)}
    assert maintain(changed) == set()


def test_the_version_of_the_embeddings_follows_the_weights(monkeypatch):
    shipped, before = manifest.hashes(), models.embedding_version()
    for name in shipped:
        monkeypatch.setattr(manifest, "hashes", (shipped | {name: "0" * 64}).copy)
        assert (models.embedding_version() == before) == (name in ("finder", "hand"))


def test_a_new_encoder_is_never_compared_with_the_old(filled, monkeypatch):
    monkeypatch.setattr(models, "GLYPH_VERSION", 0)
    assert Recogniser.load(filled).examples is None
    with pytest.raises(EmptyLibraryError, match=r"7 of the library's 7 pages .*reindex"):
        similar_to_file(filled, QUESTION)
    assert Recogniser.load(filled, StyleMethod.SIFT).answer(QUESTION).style == "seal"

    maintain(filled)
    drain(filled)
    assert Recogniser.load(filled, StyleMethod.SIFT).library.version.characters == 6
    assert len(Recogniser.load(filled).examples.index) == 6
    assert similar_to_file(filled, QUESTION)[0].path == "new.png"


def test_a_persons_few_jobs_go_ahead_of_a_bulk_ingest(filled, tmp_path):
    take_in(filled, [str(styled_folder(tmp_path / "bulk", 40, ["cursive"]))], Options())
    mine = write_files(tmp_path / "mine", {"a.png": sample_images("clerical")[0]})
    assert not take_in(filled, [str(mine)], Options()).is_bulk
    labels.set_style(filled, [labels.find_image(filled, "seal/0.png")], "clerical")
    for kind in (JobKind.INGEST, JobKind.INDEX_SIMILAR, JobKind.TEACH, JobKind.CLASSIFY):
        assert run_batch(filled, kind, "test")
    assert labels.find_image(filled, "a.png") in column(filled, ImagePrediction.image_id)
    assert "clerical" in column(filled, Example.style)
    assert b'calliindex_jobs{kind="ingest",state="pending"} 40.0' in generate_latest(
        make_registry(filled)
    )
