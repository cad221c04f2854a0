from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest
from sqlalchemy import text

from goldloop.errors import Unavailable
from goldloop.store import outages
from tests.conftest import open_site
from tests.support import services


def test_requests_name_a_missing_database_and_succeed_as_soon_as_it_is_back(tmp_path):
    services.need("postgresql")
    with (
        TemporaryDirectory() as folder,
        services.postgres_service(folder) as postgres,
        contextmanager(open_site)(tmp_path, postgres.url) as site,
    ):
        api = site.admin()
        postgres.stop()
        postgres.start()
        assert api.get("/projects")["projects"] == []
        postgres.stop()
        with pytest.raises(Unavailable, match="database cannot be reached"):
            api.get("/projects")
        page = site.app.test_client().get("/health")
        assert (page.status_code, "127.0.0.1" in page.text) == (503, False)
        postgres.start()
        assert api.get("/projects")["projects"] == []


def test_a_faulty_query_is_no_outage(site):
    with pytest.raises(Exception, match="nowhere") as raised, site.store.read() as session:
        session.execute(text("SELECT 1 FROM nowhere"))
    assert outages.behind(raised.value) is None
