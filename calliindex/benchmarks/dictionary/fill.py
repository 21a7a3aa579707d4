"""A library of made-up classical text, written straight into the tables that a search reads."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Table, insert
from sqlalchemy.orm import Session

from calliindex.benchmarks.changes.fill import load_rows
from calliindex.search.base import SEED
from calliindex.services.context import Context
from calliindex.services.pipeline.models import FINDER, embedding_version, feature_version
from calliindex.services.pipeline.outputs import ENCODING, layout_of
from calliindex.store import features
from calliindex.store.models import Base, Work, Writer, WriterName
from calliindex.store.models.pages import END_OF_PAGE, TRANSCRIBED
from calliindex.store.sql import chunked
from calliindex.text.guesses import GUESSES
from calliindex.text.language import classical
from calliindex.vocabulary import STYLES

PAGE, PAGES_A_WORK, WRITERS = 100, 10, 5
_TRANSCRIBED_SHARE, _DOUBTFUL_SHARE = 0.1, 0.3
_PAGES_AT_ONCE = 500

Row = dict[str, Any]


def page_text(number: int) -> str:
    """Pairs of characters, each as often as in classical Chinese."""
    return "".join(map(chr, _pairs(np.random.default_rng([SEED, number]), PAGE // 2).ravel()))


def fill(context: Context, characters: int) -> None:
    pages = range(1, characters // PAGE + 1)
    with context.database.write() as session:
        names = [(n, f"Writer {n}") for n in range(1, WRITERS + 1)]
        session.execute(insert(Writer), [{"id": n, "name": name} for n, name in names])
        session.execute(
            insert(WriterName), [{"writer_id": n, "key": s, "name": s} for n, s in names]
        )
        titles = [(n, f"Work {n}") for n in range(1, _work(pages[-1]) + 1)]
        session.execute(insert(Work), [{"id": n, "key": s, "title": s} for n, s in titles])
        (model,) = features.register(session, {embedding_version(): layout_of(ENCODING)}).values()
    for some in chunked(pages, _PAGES_AT_ONCE):
        tables: dict[str, list[Row]] = {}
        for number in some:
            for name, row in _rows(number, model, feature_version(context.settings)):
                tables.setdefault(name, []).append(row)
        with context.database.write() as session:
            for name, rows in tables.items():
                _add(session, Base.metadata.tables[name], rows)


def _work(page: int) -> int:
    return (page - 1) // PAGES_A_WORK + 1


def _rows(number: int, model: int, version: str) -> Iterator[tuple[str, Row]]:
    random, work = np.random.default_rng([SEED, number, 1]), _work(number)
    whose = {"work_id": work, "writer_id": work % WRITERS + 1}
    yield "images", {"id": number, "sha256": f"{number:064}", "size": 0}
    yield "labels", {"image_id": number, "fields": "{}", **whose}
    page = {"number": 1, "width": 1, "height": 1, "is_cut": True}
    yield (
        "pages",
        {"id": number, "image_id": number, "found_by": FINDER, "encoded_by": version} | page,
    )
    is_transcribed = random.random() < _TRANSCRIBED_SHARE
    doubts = random.random(PAGE) * np.where(random.random(PAGE) < _DOUBTFUL_SHARE, 0.8, 0.02) + 0.03
    records = np.zeros(PAGE, ENCODING)
    records["forms"] = _pairs(random, PAGE * GUESSES // 2).reshape(PAGE, GUESSES)
    records["chances"] = doubts[:, None] / 2 ** np.arange(GUESSES)
    records["forms"][:, 0], records["chances"][:, 0] = [*map(ord, page_text(number))], 1 - doubts
    for at, (text, following) in enumerate(pairwise([*page_text(number), END_OF_PAGE])):
        id_ = number * PAGE + at
        where = {"id": id_, "image_id": number, "page_id": number, "page": 1, "position": at}
        said = {"text": text if is_transcribed else None, "reading": text, "search_key": text}
        doubt = TRANSCRIBED if is_transcribed else float(doubts[at])
        style = STYLES[work // WRITERS % len(STYLES)]
        rest = {"doubt": doubt, "current_style": style, "is_present": True, "next_key": following}
        yield "characters", where | said | whose | rest
        yield "features", {"character_id": id_, "model_id": model, "data": records[at].tobytes()}


def _add(session: Session, table: Table, rows: list[Row]) -> None:
    defaults = {one.name: getattr(one.default, "arg", None) for one in table.c if one.default}
    names = [*(defaults | rows[0])]
    load_rows(session, table.name, names, (tuple((defaults | row).values()) for row in rows))


def _pairs(random: np.random.Generator, count: int) -> NDArray[np.uint32]:
    pairs, edges = _pair_table()
    return np.asarray(pairs[edges.searchsorted(random.random(count) * edges[-1])])


@cache
def _pair_table() -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    language = classical()
    places = np.stack(np.divmod(language.pairs, len(language.characters)), axis=1)
    chances = language.counts[places].prod(axis=1, dtype=float) * np.exp(language.affinities)
    return language.characters[places], chances.cumsum()
