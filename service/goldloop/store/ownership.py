"""Which rows are a project's, worked out from the tables' own keys."""

from sqlalchemy import ColumnElement, Table, false, select

from goldloop.store.tables import Base

PROJECTS = Base.metadata.tables["projects"]


def _owned(table: Table, project_id: int) -> ColumnElement[bool] | None:
    """None for a table that belongs to the server, such as its accounts."""
    if table is PROJECTS:
        return table.c.id == project_id
    if "project_id" in table.c:
        return table.c.project_id == project_id
    for column in table.c:
        for key in () if column.nullable else column.foreign_keys:
            if (theirs := _owned(key.column.table, project_id)) is not None:
                return column.in_(select(key.column).where(theirs))
    return None


def owned(table: Table, project_id: int) -> ColumnElement[bool]:
    theirs = _owned(table, project_id)
    return false() if theirs is None else theirs


def tables() -> list[Table]:
    """Those with rows of projects. Each comes after the ones that it refers to."""
    return [table for table in Base.metadata.sorted_tables if _owned(table, 0) is not None]
