import os
import random

import pytest

from goldloop import rounds
from goldloop.app import create_app
from goldloop.settings import Settings
from goldloop.store import Store
from tests.support import live, services
from tests.support.s3 import s3_endpoint, s3_url  # noqa: F401
from tests.support.site import Site


def need(package):
    return services.find_program(package) or pytest.skip(f"{package} is not installed")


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


@pytest.fixture(scope="session")
def new_postgres():
    need("postgresql")
    with services.postgres_server("-c", "fsync=off") as new_database:
        yield new_database


@pytest.fixture
def redis_url():
    need("redis-server")
    with services.redis_server() as url:
        yield url


def open_site(folder, database_url, **settings):
    store = Store(Settings(folder, database_url, str(folder / "store"), **settings))
    app = create_app(store)
    app.testing = True
    yield Site(store, app, folder)
    store.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/goldloop.db"
    return request.getfixturevalue("new_postgres")()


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


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    program = need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()
