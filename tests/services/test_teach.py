"""Stored predictions follow the labels, and a label has only those within its reach made again."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from calliindex.jobs.runner import run_batch
from calliindex.services.admin import removal
from calliindex.services.annotations import labels
from calliindex.services.context import open_context
from calliindex.services.indexes.examples import WORK
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.services.pipeline import predict, teach
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from
from calliindex.services.pipeline.staleness import Stale
from calliindex.services.queries.recogniser import Recogniser
from calliindex.settings import Settings
from calliindex.store.features import by_model
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import (
    Change,
    Character,
    Example,
    Feature,
    ImagePrediction,
    Label,
    Prediction,
)
from calliindex.style.examples import Examples
from calliindex.style.fusion import Fusion
from calliindex.style.summary import combine
from tests.support import drain, page_of, sample_images, write_files

SEAL, STANDARD = sample_images("seal"), sample_images("standard")
FILES = {f"seal{n}.png": SEAL[n] for n in range(10)} | {
    "seals.png": page_of(SEAL[10:18]),
    "both.png": page_of([*SEAL[18:22], *STANDARD[:4]]),
    "standard.png": page_of(STANDARD[4:12]),
}
STEPS = (JobKind.INDEX_SIMILAR, JobKind.TEACH, JobKind.CLASSIFY)


def fill(context, folder):
    take_in(context, [str(write_files(folder, FILES | {"styles.txt": "draft"}))], Options())
    drain(context)
    return {name: labels.find_image(context, name) for name in FILES}


def run(context, kinds):
    for kind in kinds:
        while run_batch(context, kind, "test"):
            pass


def assert_fresh(context):
    """Compare what is stored with what a recogniser in memory says, given only the labels."""
    with context.database.read() as session:
        rows = session.execute(
            select(Character, WORK, Feature.data, Label.style)
            .join(Label, Label.image_id == Character.image_id)
            .join(Feature, by_model(embedding_version()))
            .order_by(Character.image_id, Character.position)
        ).all()
        stored = dict(session.execute(select(Prediction.character_id, Prediction.scores)).all())
        wholes = {one.image_id: one.scores for one in session.scalars(select(ImagePrediction))}
        left = select(Change).where(Change.consumer.in_(["teach", "verdict", "prediction"]))
        assert session.scalar(left) is None
    taught = [row for row in rows if row.Character.is_example]
    asked = [row for row in rows if not row.Character.style]
    examples = Examples(
        encoding_from(row.data for row in taught),
        [row.Character.style for row in taught],
        [row.work for row in taught],
    )
    verdicts = Fusion(examples).classify(
        encoding_from(row.data for row in asked), [row.work for row in asked]
    )
    fresh = list(zip((row.Character for row in asked), verdicts, strict=True))
    assert stored == {one.id: pytest.approx(verdict.scores) for one, verdict in fresh}
    assert wholes == {
        id_: pytest.approx(combine([v for c, v in fresh if c.image_id == id_ and c.is_main]).scores)
        for id_ in {row.Character.image_id for row in rows if not row.style}
    }


@contextmanager
def counting():
    """Lists the characters that are predicted meanwhile."""
    made, classify = [], predict._classify
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(predict, "_classify", lambda *a: made.extend(a[-1]) or classify(*a))
        yield made


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The bytes of a database with no labels, its files' folder, and their images."""
    root = tmp_path_factory.mktemp("teach")
    with open_context(Settings(home=root / "home", database_url=None)) as context:
        images, file = fill(context, root / "in"), context.database.file
    return file.name, file.read_bytes(), root / "in", images


@contextmanager
def copy_of(original):
    with tempfile.TemporaryDirectory() as home:
        Path(home, original[0]).write_bytes(original[1])
        with open_context(Settings(home=Path(home), database_url=None)) as context:
            yield context


CHANGES = st.tuples(
    st.sampled_from(["draft", "draft", "standard", "standard", "seal", None, "work", "delete"]),
    st.lists(st.sampled_from(sorted(FILES)), min_size=1, max_size=10, unique=True),
    st.lists(st.sampled_from(STEPS), max_size=3),
)


@settings(max_examples=25)
@given(changes=st.lists(CHANGES, min_size=2, max_size=5), batch=st.sampled_from([5, 2000]))
def test_stored_predictions_equal_fresh_ones_after_any_changes(original, changes, batch):
    *_, folder, images = original
    images = dict(images)
    with copy_of(original) as context, pytest.MonkeyPatch.context() as patch:
        patch.setattr(teach, "_CHANGES_A_BATCH", batch)
        patch.setattr(predict, "_CHARACTERS_A_BATCH", batch)
        patch.setattr(Stale, "promoted", lambda *_: None)  # SIFT is slow, and sways no prediction.
        for what, names, jobs in changes:
            names = [name for name in names if name in images]
            if what == "delete":
                removal.remove_images(context, [images.pop(name) for name in names[:2]])
            elif what == "work":
                sheet = "path,work\n" + "".join(f"{name},Album\n" for name in names)
                take_in(context, [str(write_files(folder, {"labels.csv": sheet}))], Options())
                run(context, [JobKind.INGEST])
            else:
                labels.set_style(context, [images[name] for name in names], what)
            run(context, jobs or STEPS)  # Some changes overtake the jobs of the last.
        run(context, STEPS)
        assert_fresh(context)


def test_only_what_the_labels_can_change_is_predicted_again(context, tmp_path):
    def scores():
        with context.database.read() as session:
            return dict(session.execute(select(Prediction.character_id, Prediction.scores)).all())

    images, before = fill(context, tmp_path), scores()
    with counting() as made:
        labels.set_style(context, [images[f"seal{n}.png"] for n in range(8)], "draft")
        drain(context)
    changed = [id_ for id_, after in scores().items() if after != before[id_]]
    assert sorted(row.id for row in made) == sorted(changed)
    assert 10 <= len(changed) <= 14  # The other seal characters, but not the 12 standard ones.
    assert_fresh(context)

    with counting() as made:
        labels.set_style(context, [images["standard.png"]], "standard")
        drain(context)
    assert len(made) <= 4


def test_a_character_that_the_index_lacks_is_predicted_again(context, tmp_path):
    images = fill(context, tmp_path / "in")
    labels.set_style(context, [images[f"seal{n}.png"] for n in range(8)], "draft")
    run(context, [JobKind.INDEX_SIMILAR])
    lesson = teach.prepare(context)
    take_in(context, [str(write_files(tmp_path / "late", {"late.png": SEAL[30]}))], Options())
    run(context, [JobKind.INGEST])
    for body, result in [(predict, predict.prepare(context)), (teach, lesson)]:
        with context.database.write() as session:
            body.save(session, result)
    drain(context)
    assert_fresh(context)


def test_characters_outside_the_main_text_follow_the_labels_too(cli, context, tmp_path):
    images = fill(context, tmp_path)
    with context.database.read() as session:
        aside = session.scalar(select(Character.id).filter_by(image_id=images["seals.png"]))
    assert cli("annotate", "set", f"character:{aside}", "--role", "caption").code == 0
    labels.set_style(context, [images[f"seal{n}.png"] for n in range(10)], "draft")
    drain(context)
    with context.database.read() as session:
        assert "draft" in session.get(Prediction, (aside, "style")).scores
    assert_fresh(context)


def test_lost_predictions_are_made_when_their_image_is_summed_up(original):
    with copy_of(original) as context:
        with context.database.write() as session:
            session.execute(delete(Prediction))
            Stale(predictions=set(original[-1].values())).queue(session)
        drain(context)
        assert_fresh(context)


def test_a_question_does_not_wait_for_the_teach_job(original):
    with copy_of(original) as context:
        labels.set_style(context, [original[-1][f"seal{n}.png"] for n in range(10)], "draft")
        run(context, [JobKind.INDEX_SIMILAR])
        early = Recogniser.load(context).answer(SEAL[30])
        drain(context)
        assert "draft" in early.scores
        assert Recogniser.load(context).answer(SEAL[30]) == early
        assert Recogniser.load(context).answer(sample_images("cursive")[0]).scores["draft"] == 0


def test_a_deleted_example_is_gone_before_the_scrub(original):
    with copy_of(original) as context:
        labels.set_style(context, [original[-1]["seal0.png"]], "seal")
        drain(context)
        with context.database.read() as session:
            point = session.execute(select(Example.point)).scalar_one()
        removal.remove_images(context, [original[-1]["seal0.png"]])
        run(context, [JobKind.FIT_WRITERS, JobKind.REFILTER, JobKind.INDEX_SIMILAR])
        assert not run_batch(context, JobKind.SCRUB, "test")
        drain(context)
        files = [file for file in context.settings.home.rglob("*") if file.is_file()]
        assert not any(point in file.read_bytes() for file in files)
