"""What labels refer to."""

from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import Mapped, mapped_column

from calliindex.store.models.base import NEVER_REUSE_IDS, Base, Id, Sha256, part_of


def _folded_key(insert: DefaultExecutionContext) -> str:
    from calliindex.text.variants import fold

    return fold(insert.get_current_parameters()["key"])  # type: ignore[no-untyped-call]


class Writer(Base):
    __tablename__ = "writers"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    """As it was first typed."""


class WriterName(Base):
    """A name that sheets and queries may use for a writer, their own included."""

    __tablename__ = "writer_names"
    key: Mapped[str] = mapped_column(primary_key=True)
    """See `name_key`."""
    folded: Mapped[str | None] = mapped_column(default=_folded_key, index=True)
    """For searching in any form of the characters. Distinct names may share it."""
    name: Mapped[str]
    writer_id: Mapped[int] = part_of("writers.id", index=True)


class Work(Base):
    __tablename__ = "works"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    folded: Mapped[str | None] = mapped_column(default=_folded_key, index=True)
    title: Mapped[str]
    manifest: Mapped[Sha256 | None] = mapped_column(unique=True)
    """The hash of the address and title of the IIIF manifest that it is."""


class DeclaredStyle(Base):
    __tablename__ = "declared_styles"
    name: Mapped[str] = mapped_column(primary_key=True)
