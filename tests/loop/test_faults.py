"""Nothing is lost or paid twice, and work goes on by itself, whatever breaks."""

from contextlib import contextmanager

import pytest

from goldloop.store import copies
from tests.conftest import open_site
from tests.support import live, services
from tests.support.drill import NoSmallDisk, check_answers, drill
from tests.support.site import Workplace


@pytest.fixture(params=["sqlite", "postgresql and rq"])
def running(request):
    if team := request.param != "sqlite":
        services.need("postgresql"), services.need("redis-server")
    try:
        with drill(team=team, hurried=True) as found:
            found.start_annotators()
            yield found
    except NoSmallDisk as error:
        pytest.skip(f"A tmpfs cannot be mounted: {error}")


def files_of(store):
    kept = store.files.inside("projects")
    return {
        it: store.files.read(it) for it in kept if it.split("/")[2] not in copies.DERIVED_FOLDERS
    }


def test_every_answer_survives_every_fault_and_a_live_backup(running, tmp_path):
    for fault in running.faults():
        fault()
        running.answers_come()
        running.jobs_run()

    acknowledged = dict(running.annotators.acknowledged)
    uploads = {
        path: data for path, data in files_of(running.store).items() if "/rounds/" not in path
    }
    live.command(running.env, "backup", backup := tmp_path / "backup.zip")
    running.spend_the_budget()
    running.check()

    live.command(live.environment(home := tmp_path / "home"), "restore", backup)
    with contextmanager(open_site)(home, f"sqlite:///{home}/goldloop.db") as site:
        token = running.admin.http.headers["Authorization"].split()[1]
        restored = Workplace(site, site.client(token), "p", running.project.truth, "label")
        check_answers(restored, acknowledged)
        assert restored.export().keys() == restored.truth.keys()
        assert uploads.items() <= files_of(site.store).items()
