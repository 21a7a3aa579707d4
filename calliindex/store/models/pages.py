"""What was found on an image, and its features."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from calliindex.containers import Box, Direction, box_text
from calliindex.store.models.base import NEVER_REUSE_IDS, Base, Id, part_of, refers_to
from calliindex.vocabulary import Layout, Role

TRANSCRIBED = -1.0
"""The `doubt` of a person's text, which is less than that of any reading."""
END_OF_PAGE = ""
"""The `next_key` of a character after which the text goes on elsewhere, if at all."""


class Page(Base):
    __tablename__ = "pages"
    __table_args__ = (UniqueConstraint("image_id", "number"), NEVER_REUSE_IDS)
    id: Mapped[Id]
    image_id: Mapped[int] = part_of("images.id")
    number: Mapped[int]
    width: Mapped[int]
    height: Mapped[int]
    """Both are 0 until it has been decoded."""
    found_by: Mapped[str | None] = mapped_column(index=True)
    encoded_by: Mapped[str | None] = mapped_column(index=True)
    """See `pipeline.models`. None while that step is still to do."""
    layout: Mapped[str] = mapped_column(server_default=Layout.AUTO.value)
    """How it is to be cut, which follows from its transcription."""
    misfit: Mapped[str | None]
    """Where a transcription disagrees with its characters."""
    is_cut: Mapped[bool]
    """Whether it is a page of writing, as opposed to one character."""
    turn: Mapped[float] = mapped_column(server_default="0")
    """Degrees anticlockwise that would set its writing upright. Boxes are not turned."""
    enrolment: Mapped[int] = mapped_column(server_default="0")
    """Random, and new whenever it is enrolled, so that a model can tell whose samples changed."""
    embedding: Mapped[bytes | None]
    preview: Mapped[bytes | None] = mapped_column(deferred=True)
    """A JPEG, for pages that are slow to get from the original."""


class Region(Base):
    """A block of writing or a stamp. Boxes in text are "x,y,width,height"."""

    __tablename__ = "regions"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[Id]
    page_id: Mapped[int] = part_of("pages.id", index=True)
    position: Mapped[int] = mapped_column(default=0)
    direction: Mapped[str] = mapped_column(default=Direction.COLUMNS.value)
    found_box: Mapped[str | None]
    found_role: Mapped[str] = mapped_column(default=Role.MAIN.value)
    """The finder's. A region that a person drew has no such box."""
    box: Mapped[str | None]
    """None if it has been deleted."""
    role: Mapped[str] = mapped_column(default=Role.MAIN.value)


class Line(Base):
    __tablename__ = "lines"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[Id]
    page_id: Mapped[int] = part_of("pages.id", index=True)
    region_id: Mapped[int] = part_of("regions.id", index=True)
    position: Mapped[int]
    box: Mapped[str]
    region: Mapped[Region] = relationship()


def _partial_index(name: str, columns: Sequence[str], known: Sequence[str]) -> Index:
    where = text(" AND ".join(f"{one} IS NOT NULL" for one in known))
    return Index(f"ix_characters_{name}", *columns, sqlite_where=where, postgresql_where=where)


def _dictionary_index(*filters: str) -> Index:
    """A character's instances that pass these filters, in the order in which they are listed."""
    columns = ("search_key", *filters)
    return _partial_index("_".join(columns), (*columns, "doubt", "id"), columns)


class Character(Base):
    """It keeps its id for life. `annotations.current` derives all that follows `found_role`."""

    __tablename__ = "characters"
    __table_args__ = (
        _dictionary_index(),
        _dictionary_index("current_style"),
        _dictionary_index("writer_id"),
        _dictionary_index("writer_id", "current_style"),
        _dictionary_index("work_id"),
        _dictionary_index("next_key"),
        _partial_index("transcribed", ["id"], ["text"]),
        _partial_index("taught", ["example_id"], ["example_id"]),
        Index(None, "page_id", "position"),
        NEVER_REUSE_IDS,
    )
    id: Mapped[Id]
    image_id: Mapped[int] = part_of("images.id", index=True)
    page_id: Mapped[int] = part_of("pages.id")
    page: Mapped[int]
    """Its page's number."""
    is_encoded: Mapped[bool] = mapped_column(default=False)
    """Whether it has features, which a box with no ink in it never has."""
    point_count: Mapped[int] = mapped_column(default=0)
    """Of SIFT points, which only an example has."""
    line_id: Mapped[int | None] = refers_to("lines.id")
    line: Mapped[Line | None] = relationship()
    found_box: Mapped[str | None]
    found_position: Mapped[int | None]
    found_role: Mapped[str] = mapped_column(default=Role.MAIN.value)
    """The finder's. A character that a person drew has no such box."""
    has_displaced: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether other boxes of the finder's gave way to it, because it was annotated."""

    is_present: Mapped[bool] = mapped_column(default=False)
    """A deleted character keeps its row, so that the deletion lasts and can be undone."""
    x: Mapped[int] = mapped_column(default=0)
    y: Mapped[int] = mapped_column(default=0)
    width: Mapped[int] = mapped_column(default=0)
    height: Mapped[int] = mapped_column(default=0)
    position: Mapped[int] = mapped_column(default=0)
    """In its page's reading order."""
    region_id: Mapped[int | None] = refers_to("regions.id")
    role: Mapped[str] = mapped_column(default=Role.MAIN.value)
    is_main: Mapped[bool] = mapped_column(default=False)
    """Whether it is present and main text."""
    style: Mapped[str | None]
    writer_id: Mapped[int | None] = refers_to("writers.id")
    text: Mapped[str | None]
    """These three are from the labels that cover it, never from a prediction."""
    reading: Mapped[str | None]
    """The machine's, whether or not it has a `text`. None if it cannot be read."""
    reading_confidence: Mapped[float | None]
    example_id: Mapped[int | None]
    example_text: Mapped[str | None]
    example_cosine: Mapped[float | None]
    """Of the transcribed character that swayed its reading, if any. See `pipeline.reread`."""
    search_key: Mapped[str | None]
    """Its `text`, or else its `reading`, folded. None if it is not present."""
    next_key: Mapped[str | None]
    """That of the page's next character with the same role."""
    doubt: Mapped[float | None]
    """That the key is right: `TRANSCRIBED`, or else the chance that the reading is wrong."""
    work_id: Mapped[int | None]
    """Its image's, repeated for the dictionary's index."""
    current_style: Mapped[str | None]
    """The style, or else the predicted one. See `store.styles`."""
    disputed_as: Mapped[str | None]
    disputed_by: Mapped[float | None] = mapped_column(index=True)
    """The other style that the shipped model firmly takes it for, and how firmly."""
    is_example: Mapped[bool] = mapped_column(default=False)
    """Whether it teaches its style: it is labelled, and not disputed unless it stands alone."""

    @property
    def box(self) -> Box:
        return self.x, self.y, self.width, self.height

    def is_framed(self, page: Page) -> bool:
        """Whether it is all that its picture shows."""
        return not page.is_cut and self.found_box == box_text(self.box)


class Model(Base):
    """Something that makes features."""

    __tablename__ = "models"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    outputs: Mapped[dict[str, Any]]
    """The name, NumPy type and shape of each output, in the order in which a record has them."""


class Feature(Base):
    __tablename__ = "features"
    character_id: Mapped[int] = part_of("characters.id", primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    data: Mapped[bytes]
