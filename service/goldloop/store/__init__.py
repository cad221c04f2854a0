"""Everything that outlives a process: the database, the files, and the line to the workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from sqlalchemy.orm import Session

from goldloop.settings import Settings
from goldloop.store.database import make_engine
from goldloop.store.dispatch import Bell, Dispatcher
from goldloop.store.files import open_files
from goldloop.store.lookups import Lookups
from goldloop.store.predictor import Predictor
from goldloop.store.tables import Job
from goldloop.store.upgrading import upgrade


class Store:
    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        upgrade(settings)
        self.settings = settings
        self.files = open_files(settings)
        self.dispatcher = Dispatcher(settings.redis_url) if settings.redis_url else None
        self.predictor = Predictor(settings)
        self.engine = make_engine(settings.database_url)
        self._writers = {
            synced: self.engine.execution_options(writes=True, unsynced=not synced)
            for synced in (True, False)
        }
        self.lookups = Lookups(settings.database_url)
        # SQLite makes waiting writers sleep and retry; a lock hands over at once.
        self._turn = threading.Lock() if self.engine.dialect.name == "sqlite" else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read that sees nothing written after it began, as every read on SQLite does."""
        with self.read() as session:
            if self.engine.dialect.name == "postgresql":
                session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Session]:
        """One transaction. Jobs passed to `announce` reach the workers once it has committed.

        Unsynced, it does not wait for the disk: a power cut can undo it whole, until the next
        synced write. That suits what is simply done again, such as a lease or a job's step.
        """
        with self._turn, Session(self._writers[synced], expire_on_commit=False) as session:
            yield session
            session.commit()
        for job in session.info.get("jobs", ()):
            if self.dispatcher:
                self.dispatcher.send(job.queue, job.id)
            else:
                Bell(self.settings.home, job.queue).ring()

    def close(self) -> None:
        self.predictor.close()
        self.files.close()
        self.engine.dispose()
        self.lookups.engine.dispose()
        if self.dispatcher:
            self.dispatcher.redis.close()


def announce(session: Session, job: Job) -> None:
    session.info.setdefault("jobs", []).append(job)
