"""What all tables share."""

from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Text,
    select,
)
from sqlalchemy.orm import DeclarativeBase, column_property, mapped_column

Id = Annotated[int, mapped_column(primary_key=True)]
Sha256 = Annotated[str, mapped_column(String(64))]
# Jobs and library entries refer to rows that may be gone, so SQLite must never reuse their ids.
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}
WIDE = BigInteger().with_variant(Integer, "sqlite")  # SQLite's INTEGER has 64 bits already.


def part_of(column: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), **options)


def refers_to(column: str) -> Any:
    return mapped_column(ForeignKey(column, ondelete="SET NULL"), index=True)


def name_of(name: Any, is_meant: Any) -> Any:
    return column_property(
        select(name).where(is_meant).correlate_except(name.class_).scalar_subquery()
    )


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, float: Double, dict[str, Any]: JSON}

    def assign(self, **values: Any) -> None:
        """Set only those that differ. Setting even an equal value makes work for the next flush."""
        for name, value in values.items():
            if getattr(self, name) != value:
                setattr(self, name, value)
