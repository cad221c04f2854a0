"""Ridding SQLite's files of what has been deleted from its tables."""

import sqlite3
import time
from contextlib import closing

from sqlalchemy import Engine

from goldloop.store.database import SQLITE_BUSY_SECONDS

# Every writer waits while the database is rewritten, so a larger one is left to its operator.
MOST_REWRITTEN_BYTES = 500_000_000
# Writers also wait while a checkpoint waits for readers, so it does that a little at a time.
CHECKPOINT_TRIES, CHECKPOINT_SECONDS = 30, 0.2
BY_HAND = "run `sqlite3 DATABASE VACUUM` while the server is stopped."


def scrub(engine: Engine) -> str | None:
    """Returns a sentence if traces may remain."""
    if engine.dialect.name != "sqlite":
        return "PostgreSQL's own files keep old rows until they are vacuumed and written over."
    with closing(
        sqlite3.connect(engine.url.database or "", timeout=SQLITE_BUSY_SECONDS)
    ) as database:
        sized = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        # Deleted rows are zeroed, but one that had moved within its page may have left a copy.
        if small := database.execute(sized).fetchone()[0] <= MOST_REWRITTEN_BYTES:
            database.execute("VACUUM")
        if not _empty_log(database):
            return f"A long read kept SQLite's log from being emptied: {BY_HAND}"
    return None if small else f"The database is too large to rewrite now: {BY_HAND}"


def _empty_log(database: sqlite3.Connection) -> bool:
    database.execute(f"PRAGMA busy_timeout = {CHECKPOINT_SECONDS * 1000:.0f}")
    for _ in range(CHECKPOINT_TRIES):
        blocked, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not blocked:
            return True
        time.sleep(CHECKPOINT_SECONDS)
    return False
