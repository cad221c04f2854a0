from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from goldloop.errors import Refusal
from goldloop.store.database import make_engine
from goldloop.store.migrating import migrate
from goldloop.store.tables import Base
from tests.support import live


def test_the_migrations_build_the_tables_that_the_code_declares(database_url):
    migrate(database_url)
    with make_engine(database_url, migrating=True).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_processes_that_start_together_share_one_migration(database_url, tmp_path):
    env = live.environment(tmp_path, database_url=database_url)
    with ThreadPoolExecutor() as pool:
        added = pool.map(
            lambda name: live.command(env, "user", "add", name, "--role", "admin"), "abc"
        )
        assert all("API token" in each.stdout for each in added)


def test_a_database_from_a_newer_version_is_refused(database_url):
    migrate(database_url)
    with make_engine(database_url, migrating=True).begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refusal, match="newer Goldloop"):
        migrate(database_url)
