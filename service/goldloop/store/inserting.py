"""Inserting many rows in the way that each database is quickest at."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import JSON, func, select
from sqlalchemy.orm import Session

from goldloop.formats.exported import to_json
from goldloop.store.tables import Base, Item

# Rows in one SQLite statement, which is compiled once and kept.
STATEMENT_ROWS = 250


def new_item_ids(session: Session, count: int) -> Sequence[int]:
    """Rising ids for items that this transaction is about to insert."""
    if session.connection().dialect.name == "sqlite":
        last = session.scalar(select(func.max(Item.id))) or 0
        return range(last + 1, last + 1 + count)
    following = select(func.nextval("items_id_seq")).select_from(func.generate_series(1, count))
    return session.connection().scalars(following).all()


def insert_many(
    session: Session, model: type[Base], columns: Mapping[str, Sequence[Any]], **shared: Any
) -> None:
    """Insert a row for each place in the columns. No default of the model's is filled in."""
    varied: dict[str, Sequence[Any]] = {}
    for name, values in columns.items():
        if not values:
            return
        if isinstance(model.__table__.c[name].type, JSON):
            values = [None if each is None else to_json(each).decode() for each in values]
        # Binding a value costs more than comparing it.
        if varied and values[0] == values[-1] and values.count(values[0]) == len(values):
            shared[name] = values[0]
        else:
            varied[name] = values
    connection, rows = session.connection(), list(zip(*varied.values(), strict=True))
    target = f"{model.__tablename__} ({', '.join([*shared, *varied])})"
    common = tuple(shared.values())
    if connection.dialect.name == "postgresql":
        cursor: Any = connection.connection.cursor()
        with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(common + row)
        return
    marks = f"({','.join('?' * len(varied))})"
    for start in range(0, len(rows), STATEMENT_ROWS):
        some = rows[start : start + STATEMENT_ROWS]
        listed = f"SELECT {'?, ' * len(common)}* FROM (VALUES {','.join([marks] * len(some))})"
        connection.exec_driver_sql(f"INSERT INTO {target} {listed}", tuple(chain(common, *some)))
