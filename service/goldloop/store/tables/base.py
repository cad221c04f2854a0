"""What the tables share. Times are seconds since the epoch, and money is in millionths."""

import time
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    text,
)
from sqlalchemy.orm import DeclarativeBase, mapped_column

# SQLite numbers rows by itself only in a column declared INTEGER, which there is 64 bits wide.
WideInteger = BigInteger().with_variant(Integer, "sqlite")
Id = Annotated[int, mapped_column(primary_key=True)]
Now = Annotated[float, mapped_column(default=lambda: time.time())]
Count = Annotated[int, mapped_column(default=0)]
ProjectId = Annotated[int, mapped_column(ForeignKey("projects.id"))]
UserId = Annotated[int, mapped_column(ForeignKey("users.id"))]
SourceId = Annotated[int, mapped_column(ForeignKey("sources.id"))]
ItemId = Annotated[int, mapped_column(ForeignKey("items.id"), index=True)]
Json = JSON(none_as_null=True)


def sparse_index(column: str) -> Index:
    """For a foreign key that is often null. Without one, deleting what it names reads every row."""
    given = text(f"{column} IS NOT NULL")
    return Index(None, column, sqlite_where=given, postgresql_where=given)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        int: WideInteger,
        float: Double,
        str: Text,
        dict[str, Any]: Json,
        list[Any]: Json,
    }
