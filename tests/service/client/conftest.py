import pytest

from goldloop.client import Client, connection
from goldloop.people import accounts
from tests.support import texts


@pytest.fixture(scope="session")
def token(server):
    return server.secret(accounts.TokenKind.API)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def new_project(sqlite_site, monkeypatch):
    """Projects in this process, whose jobs run when the client waits for them."""
    wait = Client.wait
    monkeypatch.setattr(Client, "wait", lambda *given: sqlite_site.run_jobs() or wait(*given))
    quiet = {"encoders": [], "auto_rounds": False, "test_size": 0, "check_share": 0}

    def create(classes=texts.CLASSES, name="p", **settings):
        return sqlite_site.admin().create_project(name, classes, **quiet | settings)

    return create
