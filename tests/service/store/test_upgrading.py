"""Migrations on stored data: each sample is a small server, made by the code of its own schema."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from goldloop.errors import Refusal
from goldloop.operating import backups
from goldloop.settings import Settings
from goldloop.store import Store, copies, migrating
from goldloop.store.database import make_engine
from goldloop.store.tables import Base
from scripts.sample_server import holdings
from tests.conftest import open_site
from tests.support import live, texts
from tests.support.site import Workplace

SAMPLES = {each.stem: each for each in Path(__file__).with_name("samples").glob("*.zip")}
# Steps between two releases, which no server was left on.
UNRELEASED = {"0002", "0003", "0005"}
each_sample = pytest.mark.parametrize("schema", sorted(SAMPLES))


def rows_of(connection, tables):
    return {it.name: sorted(map(repr, connection.execute(select(it)))) for it in tables}


def stored(schema, database_url, home):
    """Lay a sample out as its own version left it. Returns its tables and their rows."""
    with ZipFile(SAMPLES[schema]) as archive:
        archive.extractall(home)
    (home / "files").rename(home / "store")
    migrating.migrate(database_url, schema)
    with (
        copies.opened(home / copies.DATABASE, schema) as source,
        make_engine(database_url, migrating=True).begin() as target,
    ):
        copies.copy_tables(source, target, tables := copies.tables_in(source))
        return tables, rows_of(source, tables)


def work_goes_on(site, schema):
    with ZipFile(SAMPLES[schema]) as archive:
        assert holdings(site) == json.loads(archive.read("holdings.json"))
    api = site.admin()
    for name in holdings(site):
        project = Workplace(site, api, name, {}, "label")
        project.round(3)
        for page in ("/progress", "/team", "/reviews", "/labels", "/items", "/releases"):
            project.get(page)
        assert not [job["error"] for job in project.get("/jobs")["jobs"] if job["error"]]
        project.check_books()
    project = Workplace(site, api, "single", {}, "label")
    assert project.add(texts.rows(5, 9, "new"))["error"] is None
    [assignment] = project.take(newcomer := project.person("newcomer"))
    project.answer(newcomer, assignment, "sport")
    project.gold(assignment["item"]["id"], label="sport")
    project.check_books()
    assert api.http.get("/projects/table/releases/v1/model").status_code == 200


def test_each_earlier_schema_has_a_sample():
    missing = set(migrating.schemas()[:-1]) - UNRELEASED - set(SAMPLES)
    assert not missing, "Run `python -m scripts.sample_server` at the last commit of that schema."


@pytest.mark.parametrize("schema", sorted(set(SAMPLES) - {migrating.schemas()[-1]}))
def test_a_start_backs_an_earlier_database_up_and_migrates_it(
    schema, database_url, tmp_path, caplog
):
    tables, before = stored(schema, database_url, tmp_path)
    with contextmanager(open_site)(tmp_path, database_url) as site:
        with site.store.read() as session:
            context = MigrationContext.configure(connection := session.connection())
            assert compare_metadata(context, Base.metadata) == []
            assert rows_of(connection, tables) == before
        work_goes_on(site, schema)

    [backup] = (tmp_path / "backups").iterdir()
    assert str(backup) in caplog.text
    assert backup.stat().st_mode & 0o077 == 0
    with ZipFile(backup) as archive:
        database = archive.extract(copies.DATABASE, tmp_path / "back")
    with make_engine(f"sqlite:///{database}", migrating=True).connect() as connection:
        assert (migrating.schema_of(connection), rows_of(connection, tables)) == (schema, before)


@each_sample
def test_a_backup_of_an_earlier_schema_restores_into_this_one(schema, site):
    backups.restore(site.store, SAMPLES[schema])
    work_goes_on(site, schema)


def test_processes_that_start_together_share_one_backup_and_migration(database_url, tmp_path):
    stored("0001", database_url, tmp_path)
    env = live.environment(tmp_path, database_url=database_url)
    with ThreadPoolExecutor() as pool:
        done = list(
            pool.map(lambda name: live.command(env, "user", "add", name, "--role", "admin"), "abc")
        )
    assert all("API token" in each.stdout for each in done)
    assert sum("To go back" in each.stderr for each in done) == 1
    assert len(list((tmp_path / "backups").iterdir())) == 1


def test_nothing_changes_if_the_backup_or_the_migration_fails(database_url, tmp_path, monkeypatch):
    tables, before = stored("0001", database_url, tmp_path)
    settings, upgrade = Settings(tmp_path, database_url, str(tmp_path / "store")), command.upgrade

    def breaks_off(config, to):
        upgrade(config, to)
        if to != "0001":
            raise KeyboardInterrupt

    (tmp_path / "backups").touch()
    with pytest.raises(Refusal, match="not migrated, because its backup could not be written"):
        Store(settings)
    (tmp_path / "backups").unlink()
    monkeypatch.setattr(command, "upgrade", breaks_off)
    with pytest.raises(KeyboardInterrupt):
        Store(settings)
    with make_engine(database_url, migrating=True).connect() as connection:
        assert (migrating.schema_of(connection), rows_of(connection, tables)) == ("0001", before)
    monkeypatch.undo()
    Store(settings).close()
