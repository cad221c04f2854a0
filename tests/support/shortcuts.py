"""Work that would come out the same in every test, done once for each process."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from jinja2 import BytecodeCache

from goldloop.store.migrating import migrate


@cache
def migrated_sqlite():
    """The bytes of an empty database."""
    with TemporaryDirectory() as folder:
        migrate(f"sqlite:///{folder}/goldloop.db")
        return Path(folder, "goldloop.db").read_bytes()


class Statements(dict):
    """Compiled SQL for every engine: SQLAlchemy's keys start with an engine's own dialect."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


class Templates(dict, BytecodeCache):
    """Compiled templates for every application."""

    def load_bytecode(self, bucket):
        bucket.code = self.get(bucket.key)

    def dump_bytecode(self, bucket):
        self[bucket.key] = bucket.code


STATEMENTS, TEMPLATES = Statements(), Templates()
