"""What is wrong with a set-up, in words that say how to mend it."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.store import Store, migrating
from goldloop.store.database import make_engine
from goldloop.store.dispatch import Dispatcher
from goldloop.store.files import open_files
from goldloop.store.tables import Charge, Import, Project

LEAST_FREE_BYTES = 1_000_000_000
UNUSABLE = {
    "home": "GOLDLOOP_HOME cannot be written",
    "database": "GOLDLOOP_DATABASE_URL cannot be opened",
    "store": "GOLDLOOP_STORE_URL cannot be written",
    "disk": "Its free space cannot be read",
    "Redis": "GOLDLOOP_REDIS_URL cannot be used",
}


class Check(NamedTuple):
    subject: str
    fault: str | None = None


def examine(settings: Settings) -> Iterator[Check]:
    """Each part is tried by itself, so that one fault hides no other. Nothing is migrated."""
    yield (home := _tried("home", _home_fault, settings))
    yield (database := _tried("database", _database_fault, settings))
    yield (files := _tried("store", _store_fault, settings))
    if not home.fault:
        yield _tried("disk", _disk_fault, settings)
    if settings.redis_url:
        yield _tried("Redis", _redis_fault, settings)
    if not (home.fault or database.fault):
        yield from _of_records(settings, with_files=not files.fault)
    if settings.public_url:
        plain = "GOLDLOOP_PUBLIC_URL is not https://, so passwords and cookies travel in clear."
        yield Check("address", None if settings.public_url.startswith("https://") else plain)
    for name in settings.encoders:
        if Path(name).is_absolute() and not Path(name, "config.json").is_file():
            yield Check("encoders", f"{name}, in GOLDLOOP_ENCODERS, is not a model's folder.")


def _tried(subject: str, fault: Callable[[Settings], str | None], settings: Settings) -> Check:
    try:
        return Check(subject, fault(settings))
    except Refusal as error:
        return Check(subject, str(error))
    except Exception as error:  # Each database and each kind of store has errors of its own.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        return Check(subject, f"{UNUSABLE[subject]}: {cause}")


def _home_fault(settings: Settings) -> None:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryFile(dir=settings.home, buffering=0) as file:
        file.write(b"probe")


def _database_fault(settings: Settings) -> str | None:
    with make_engine(settings.database_url, migrating=True).connect() as connection:
        found, known = migrating.schema_of(connection), migrating.schemas()
    if found in known[:-1]:
        return "Its schema is an earlier Goldloop's. The next start backs it up and migrates it."
    if found and found not in known:
        return "It was written by a newer Goldloop. Upgrade this one."
    return None


def _store_fault(settings: Settings) -> None:
    with closing(open_files(settings)) as files:
        files.put(path := f"probe-{secrets.token_hex(4)}", BytesIO(b"probe"))
        files.remove(path)


def _disk_fault(settings: Settings) -> str | None:
    for folder in filter(os.path.isdir, (str(settings.home), settings.store_url, gettempdir())):
        if (free := shutil.disk_usage(folder).free) < LEAST_FREE_BYTES:
            return f"{folder} has only {free // 10**6:,} MB free."
    return None


def _redis_fault(settings: Settings) -> str | None:
    dispatcher = Dispatcher(settings.redis_url or "")
    with dispatcher.redis:
        return dispatcher.fault()


def _of_records(settings: Settings, *, with_files: bool) -> Iterator[Check]:
    usable = settings.store_url if with_files else str(settings.home)
    with (
        closing(Store(replace(settings, store_url=usable, redis_url=None))) as store,
        store.snapshot() as session,
    ):
        if with_files:
            yield Check("files", files_fault(store, session))
        queues = " or ".join(jobs.unserved_queues(session))
        start = "goldloop worker" if settings.redis_url else "goldloop serve"
        yield Check("workers", f"None serves {queues} jobs. Run `{start}`." if queues else None)
        yield Check("ledger", _ledger_fault(session))


def files_fault(store: Store, session: Session) -> str | None:
    latest = select(Import.path).join(Project).order_by(Import.id.desc())
    latest = latest.where(Import.published, Import.erased_at.is_(None), accounts.PRESENT)
    if (upload := session.scalar(latest.limit(1))) and not store.files.exists(upload):
        return "The store lacks a file that the database names. Is GOLDLOOP_STORE_URL right?"
    return None


def _ledger_fault(session: Session) -> str | None:
    charged = select(func.coalesce(func.sum(Charge.amount), 0)).filter_by(project_id=Project.id)
    uneven = session.scalars(
        select(Project.name)
        .filter_by(deleted_at=None)
        .where(Project.spent != charged.scalar_subquery())
    )
    names = ", ".join(uneven)
    return f"Its rows do not add up to what was spent in {names}." if names else None
