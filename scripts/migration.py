"""Draft the migration that takes the last schema to tables.py: give it a short title."""

import sys
from tempfile import TemporaryDirectory

from alembic import command
from alembic.script import ScriptDirectory

from goldloop.store.database import make_engine
from goldloop.store.migrating import alembic_config, migrate

with TemporaryDirectory() as folder:
    url = f"sqlite:///{folder}/draft.db"
    migrate(url)
    with make_engine(url, migrating=True).begin() as connection:
        config = alembic_config(connection)
        number = len(list(ScriptDirectory.from_config(config).walk_revisions())) + 1
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
