import os
import random
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url
from werkzeug.security import generate_password_hash

from goldloop.jobs import Kind
from goldloop.models import rounds
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.store import Store, database
from goldloop.store.migrating import migrate
from goldloop.web.app import create_app
from tests.support import live, services, shortcuts
from tests.support.s3 import s3_endpoint, s3_url  # noqa: F401
from tests.support.site import Site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every real part, so a skip there hides a broken set-up."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """In this process, a test draws the same lots and the same rounds' seeds each time."""
    random.seed(0)
    monkeypatch.setattr(rounds.secrets, "randbelow", random.Random(0).randrange)


@pytest.fixture(autouse=True)
def marked_jobs_left_out(request, monkeypatch):
    if request.node.get_closest_marker("no_exploring"):
        monkeypatch.setattr(Site, "left_out", (Kind.CHECK, Kind.INDEX, Kind.MAP))


@pytest.fixture(scope="session", autouse=True)
def thrifty():
    """In this process, each statement is compiled once and passwords are cheap to hash."""
    engine = partial(create_engine, execution_options={"compiled_cache": shortcuts.STATEMENTS})
    hashed = partial(generate_password_hash, method="scrypt:1024:8:1")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(database, "create_engine", engine)
        monkeypatch.setattr(accounts, "generate_password_hash", hashed)
        yield


@pytest.fixture(scope="session")
def new_postgres():
    services.need("postgresql")
    with services.postgres_server(
        "--fsync=off", "--autovacuum=off", "--full_page_writes=off"
    ) as new_database:
        yield new_database


@pytest.fixture(scope="session")
def migrated_postgres(new_postgres):
    """Like `new_postgres`, with the tables in place."""
    migrate(template := new_postgres())
    return partial(new_postgres, make_url(template).database)


@pytest.fixture
def redis_url():
    services.need("redis-server")
    with services.redis_server() as url:
        yield url


def open_site(folder, database_url, **settings):
    file = Path(database_url.removeprefix("sqlite:///"))
    if file.parent.is_dir() and not file.exists():
        file.write_bytes(shortcuts.migrated_sqlite())
    store = Store(Settings(folder, database_url, str(folder / "store"), **settings))
    app = create_app(store)
    app.jinja_env.bytecode_cache = shortcuts.TEMPLATES
    app.testing = True
    yield Site(store, app, folder)
    store.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """With no tables yet, unless it is for `site`."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/goldloop.db"
    maker = "migrated_postgres" if "site" in request.fixturenames else "new_postgres"
    return request.getfixturevalue(maker)()


@pytest.fixture
def site(tmp_path, database_url):
    """The service in this process, on each database."""
    yield from open_site(tmp_path, database_url)


@pytest.fixture
def sqlite_site(tmp_path):
    """For behaviour that no database has a say in."""
    yield from open_site(tmp_path, f"sqlite:///{tmp_path}/goldloop.db")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """`goldloop serve` with its workers, shared by tests that use projects of their own."""
    with live.serving(tmp_path_factory.mktemp("server")) as running:
        yield running
