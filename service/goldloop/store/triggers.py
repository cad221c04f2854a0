"""Triggers that note which published items have changed, whoever changed them, for search."""

from collections.abc import Iterator

from sqlalchemy import Connection

# By table: the column with the item's id, and what an update must change to count.
WATCHED = {
    "items": ("id", ["{}.state", "{}.split"]),
    "labels": ("item_id", ["{}.tier", "CAST({}.accepted AS TEXT)", "round(100 * {}.confidence)"]),
    "answers": ("item_id", []),
    "attributes": ("item_id", ["{}.value"]),
    "scores": ("item_id", ["{}.c_score", "coalesce({}.confidence, -1)"]),
}
_NOTE = """
INSERT INTO stale_items (project_id, item_id, changes)
SELECT id, {row}.{item}, 1 FROM projects
WHERE id = {row}.project_id AND last_item_id >= {row}.{item}
ON CONFLICT (project_id, item_id) DO UPDATE SET changes = stale_items.changes + 1;
"""
# The same for all the rows of a statement at once, which is far quicker for an import's.
_NOTE_ALL = """
INSERT INTO stale_items (project_id, item_id, changes)
SELECT DISTINCT projects.id, added.{item}, 1 FROM added
JOIN projects ON projects.id = added.project_id AND last_item_id >= added.{item}
ON CONFLICT (project_id, item_id) DO UPDATE SET changes = stale_items.changes + 1;
"""


def _triggers(dialect: str) -> Iterator[tuple[str, str, str]]:
    """The name of each, when it fires, and what it does."""
    for table, (item, parts) in WATCHED.items():
        differs = " OR ".join(f"{each.format('OLD')} <> {each.format('NEW')}" for each in parts)
        # A new item is known by its id.
        events = {"DELETE": ""} | ({} if table == "items" else {"INSERT": ""})
        for event, when in (events | ({"UPDATE": f"WHEN ({differs})"} if parts else {})).items():
            body = _NOTE.format(row="OLD" if event == "DELETE" else "NEW", item=item)
            fires = f"AFTER {event} ON {table} FOR EACH ROW {when}"
            if event == "INSERT" and dialect == "postgresql":
                body = _NOTE_ALL.format(item=item)
                fires = f"AFTER INSERT ON {table} REFERENCING NEW TABLE AS added FOR EACH STATEMENT"
            yield f"stale_{table}_{event.lower()}", fires, body


def create(connection: Connection) -> None:
    for name, fires, body in _triggers(connection.dialect.name):
        action = f"BEGIN {body} END"
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(
                f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
                f"AS $$ BEGIN {body} RETURN NULL; END $$"
            )
            action = f"EXECUTE FUNCTION {name}()"
        connection.exec_driver_sql(f"CREATE TRIGGER {name} {fires} {action}")


def drop(connection: Connection) -> None:
    """Before a migration, which may rebuild the tables that they name."""
    is_sqlite = connection.dialect.name == "sqlite"
    statement = "DROP TRIGGER IF EXISTS {}" if is_sqlite else "DROP FUNCTION IF EXISTS {} CASCADE"
    for name, _, _ in _triggers(connection.dialect.name):
        connection.exec_driver_sql(statement.format(name))
