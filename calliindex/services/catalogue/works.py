"""The style of each work, from all of its images."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from calliindex.services.annotations.names import work_named
from calliindex.services.catalogue.cache import remembered
from calliindex.services.catalogue.gallery import in_reading_order, no_such_work
from calliindex.services.catalogue.sums import RegionStyle, judged, pooled, region_styles
from calliindex.services.context import Context
from calliindex.services.pipeline.verdicts import ITS_STYLE
from calliindex.sources.labelling import tidy_name
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, Label, Prediction, Work
from calliindex.vocabulary import Role

_POOLED = 2000
"""Of a longer text an even sample is summed, which gives the same answer: pooling saturates."""
_STYLE = func.coalesce(Character.style, Prediction.value)


@dataclass(frozen=True)
class WorkStyle:
    work: str
    style: str
    """That of most of its main text, by label or else by prediction."""
    share: float
    characters: dict[str, int]
    date: str | None


@dataclass(frozen=True)
class Colophon(RegionStyle):
    image: str
    path: str | None


@dataclass(frozen=True)
class WorkAnswer:
    work: str
    style: str | None
    """Of its main text, summed as a page's is."""
    confidence: float
    scores: dict[str, float]
    uncertain: bool
    characters: dict[str, int]
    """Those of the main text, by style."""
    colophons: list[Colophon]


def read_work(context: Context, title: str) -> WorkAnswer | None:
    """It reads only the work's own rows."""
    return remembered(context.database, ("style of", title), partial(_read_work, title))


def require_work(context: Context, title: str) -> WorkAnswer:
    if answer := read_work(context, tidy_name(title)):
        return answer
    raise no_such_work(title)


def _read_work(title: str, session: Session) -> WorkAnswer | None:
    is_its_label = Label.work_id == work_named(title)
    stored_title = session.scalar(select(Work.title).join(Label).where(is_its_label).limit(1))
    if stored_title is None:
        return None
    is_its = Character.image_id.in_(select(Label.image_id).where(is_its_label))
    styled = select(Character.id, _STYLE).outerjoin(Prediction, ITS_STYLE)
    # Sorted here, since a planner might walk every character to have them in order.
    main = sorted(session.execute(styled.where(is_its, Character.is_main, _STYLE.is_not(None))))
    sample = [id_ for id_, _ in main[:: 1 + len(main) // _POOLED]]
    summed = pooled(session.execute(judged(Character.id.in_(sample))))
    return WorkAnswer(
        stored_title,
        summed.style,
        summed.confidence,
        summed.scores,
        summed.uncertain,
        dict(Counter(str(style) for _, style in main).most_common()),
        _colophons(session, title, is_its),
    )


def _colophons(session: Session, title: str, is_its: ColumnElement[bool]) -> list[Colophon]:
    rows = session.execute(judged(is_its, Character.role == Role.COLOPHON.value))
    by_image = {id_: region_styles(own) for id_, own in groupby(rows, lambda row: row.image_id)}
    colophons = []
    for id_ in in_reading_order(session, title).tolist() if by_image else ():
        if id_ in by_image:
            image, path = session.execute(select(Image.sha256, FIRST_PATH).filter_by(id=id_)).one()
            colophons += [Colophon(**vars(one), image=image, path=path) for one in by_image[id_]]
    return colophons


def list_works(context: Context) -> list[WorkStyle]:
    with context.database.read() as session:
        rows = session.execute(
            select(Work.title, _STYLE, func.count())
            .select_from(Label)
            .join(Work)
            .join(Character, Character.image_id == Label.image_id)
            .outerjoin(Prediction, Prediction.character_id == Character.id)
            .where(Character.is_main, _STYLE.is_not(None))
            .group_by(Work.title, _STYLE)
            .order_by(Work.title, _STYLE)
        ).all()
        dated = select(Work.title, func.min(Label.date)).join(Label).group_by(Work.title)
        dates = dict(session.execute(dated).all())
    works = []
    for work, group in groupby(rows, key=lambda row: str(row[0])):
        counts = Counter({str(name): count for _, name, count in group})
        ((leading, count),) = counts.most_common(1)
        works.append(
            WorkStyle(
                work, leading, count / counts.total(), dict(counts.most_common()), dates[work]
            )
        )
    return works
