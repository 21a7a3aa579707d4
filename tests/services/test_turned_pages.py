"""A stored box on a page that lies on its side is looked at upright."""

import io

import numpy as np
import PIL.Image
import pytest
from sqlalchemy import select, update

from calliindex.containers import Direction, Line, Region, Segmentation, around
from calliindex.imaging.decode import decode
from calliindex.services.admin.maintenance import request_reindex
from calliindex.services.annotations import edits, labels
from calliindex.services.annotations.contents import list_parts
from calliindex.services.annotations.targets import Target
from calliindex.services.context import open_context
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.services.pipeline import describe, encode, specimens
from calliindex.services.pipeline.encode import describe_file, inked
from calliindex.services.pipeline.models import HAND, embedding_version
from calliindex.services.pipeline.outputs import encoding_from
from calliindex.store.models import Feature, Model, Page
from calliindex.vocabulary import Layout, Role, WriterMethod
from tests.support import drain, page_of, sample_images, write_files

UPRIGHT = sample_images("standard")[0]


@pytest.fixture
def context():
    with open_context() as opened:
        yield opened


def lying(data, turn):
    PIL.Image.fromarray(np.rot90(decode(data), -turn // 90)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def finding(boxes, turn, is_cut, direction=Direction.COLUMNS):
    def find(pixels, _):
        line = Line([inked(pixels, box, not is_cut, turn) for box in boxes])
        region = Region(Role.MAIN, around(boxes), direction, [line])
        return Segmentation(*pixels.shape[1::-1], is_cut, [region], turn)

    return find


def stored(context):
    with context.database.read() as session:
        return dict(session.execute(select(Model.name, Feature.data).join(Feature)).all())


def test_features_made_later_or_under_a_new_turn_are_the_upright_ones(
    context, tmp_path, monkeypatch
):
    data, settings, box = lying(UPRIGHT, 90), context.settings, (0, 0, 20, 20)
    (page,) = describe_file(UPRIGHT, settings, Layout.CHARACTER)
    turned_back = encode.inked(decode(data), box, True, 90)
    encode.encode([turned_back], encode.encoders(settings).values())
    rows = [one.features[embedding_version()] for one in (turned_back, *page.characters)]
    assert np.dot(*encoding_from(rows).embeddings) > 0.9
    ((_, hand),) = specimens.read_samples(UPRIGHT, settings, Layout.CHARACTER, WriterMethod.VOTE)
    expected = turned_back.features | {HAND: hand.packed}

    monkeypatch.setattr(describe, "find", finding([box], 0, is_cut=False))
    take_in(context, [str(write_files(tmp_path, {"a.png": data}))], Options(writer="Su"))
    drain(context)
    assert not expected.items() & stored(context).items()

    for module in (describe, specimens):
        monkeypatch.setattr(module, "find", finding([box], 90, is_cut=False))
    with context.database.write() as session:
        session.execute(update(Page).values(found_by="older"))
    request_reindex(context)
    drain(context)
    labels.set_style(context, [1], "standard")
    drain(context)
    assert expected.items() <= stored(context).items()
    ((_, asked),) = specimens.read_samples(data, settings, Layout.AUTO, WriterMethod.VOTE)
    assert asked.packed == expected[HAND]


@pytest.mark.parametrize(
    ("turn", "direction", "starts_left"),
    [
        (90, Direction.COLUMNS, False),
        (270, Direction.COLUMNS, True),
        (180, Direction.ROWS, False),
        (0, Direction.LEFTWARDS, False),
    ],
)
def test_a_drawn_character_takes_its_place_in_the_upright_order(
    context, tmp_path, monkeypatch, turn, direction, starts_left
):
    boxes = [(40 + 145 * place, 40, 120, 120) for place in range(3)][:: 1 if starts_left else -1]
    monkeypatch.setattr(describe, "find", finding(boxes[1:], turn, True, direction))
    files = {"a.png": page_of(sample_images("standard")[:3], rows=1)}
    take_in(context, [str(write_files(tmp_path, files))], Options())
    drain(context)
    edits.add(context, Target(1, 1), boxes[0], {})
    parts = list_parts(context, Target(1))
    assert [one.box for one in parts if one.target.startswith("character")] == boxes
