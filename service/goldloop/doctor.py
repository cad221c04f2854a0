"""What is wrong with a set-up, in words that say how to mend it."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.settings import Settings
from goldloop.store import Store
from goldloop.store.tables import Charge, Import, Project

LEAST_FREE_BYTES = 1_000_000_000


class Check(NamedTuple):
    subject: str
    fault: str | None = None


def examine(settings: Settings) -> Iterator[Check]:
    try:
        store = Store(settings)
    except (Refusal, OSError, ImportError, ValueError) as error:
        yield Check("start", str(error))
        return
    with closing(store), store.snapshot() as session:
        yield Check("database")
        yield Check("store", _store_fault(store, session))
        free = shutil.disk_usage(settings.home).free
        low = f"{settings.home} has only {free // 10**6:,} MB free."
        yield Check("disk", low if free < LEAST_FREE_BYTES else None)
        if store.dispatcher:
            yield Check("Redis", store.dispatcher.fault())
        queues = " or ".join(jobs.unserved_queues(session))
        start = "goldloop worker" if store.dispatcher else "goldloop serve"
        yield Check("workers", f"None serves {queues} jobs. Run `{start}`." if queues else None)
        yield Check("ledger", _ledger_fault(session))
    if settings.public_url:
        plain = "GOLDLOOP_PUBLIC_URL is not https://, so passwords and cookies travel in clear."
        yield Check("address", None if settings.public_url.startswith("https://") else plain)
    for name in settings.encoders:
        if Path(name).is_absolute() and not Path(name, "config.json").is_file():
            yield Check("encoders", f"{name}, in GOLDLOOP_ENCODERS, is not a model's folder.")


def _store_fault(store: Store, session: Session) -> str | None:
    try:
        store.files.put(path := f"probe-{secrets.token_hex(4)}", BytesIO(b"probe"))
        store.files.remove(path)
    except OSError as error:
        return f"It cannot be written: {error}"
    latest = select(Import.path).where(Import.published).order_by(Import.id.desc())
    if (upload := session.scalar(latest.limit(1))) and not store.files.exists(upload):
        return "It lacks a file that the database names. Is GOLDLOOP_STORE_URL the same everywhere?"
    return None


def _ledger_fault(session: Session) -> str | None:
    charged = select(func.coalesce(func.sum(Charge.amount), 0)).filter_by(project_id=Project.id)
    uneven = session.scalars(select(Project.name).where(Project.spent != charged.scalar_subquery()))
    names = ", ".join(uneven)
    return f"Its rows do not add up to what was spent in {names}." if names else None
