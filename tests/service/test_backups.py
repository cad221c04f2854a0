from dataclasses import replace

import pytest
from sqlalchemy import update

from goldloop import backups, doctor
from goldloop.errors import Refusal
from goldloop.store.tables import Project
from tests.conftest import open_site
from tests.support import texts
from tests.support.site import Workplace


@pytest.fixture
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    yield from open_site(folder, f"sqlite:///{folder}/goldloop.db")


def test_a_backup_gives_everything_back_on_either_database(site, other, tmp_path, tmp_path_factory):
    project = other.project(60, test_size=10, budget=100)
    project.round(10)
    project.gold(project.label(api := project.person("a"), 6)[0])
    [held] = project.take(api)
    backups.write(other.store, path := tmp_path / "backup.zip")
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(Refusal, match="projects already"):
        backups.restore(other.store, path)

    backups.restore(site.store, path)
    site.run_jobs()
    back = Workplace(site, site.admin(), "p", project.truth, "label")
    assert back.export() == project.export()
    assert back.get("/items", q="rain")["total"] == project.get("/items", q="rain")["total"] > 0
    back.answer(site.client(api.http.headers["Authorization"].split()[1]), held)
    assert back.add(texts.rows(5, 1, "more"))["error"] is None
    back.round(5)
    back.check_books()
    assert len(back.export()) == 65
    assert backups.write(site.store, path) > 65


def test_what_is_not_a_backup_is_refused(sqlite_site, tmp_path):
    (path := tmp_path / "notes.zip").write_text("notes")
    with pytest.raises(Refusal, match="not a whole file"):
        backups.restore(sqlite_site.store, path)


def faults(settings, **changed):
    return {it.subject: it.fault for it in doctor.examine(replace(settings, **changed)) if it.fault}


def test_the_doctor_names_what_is_wrong(site, tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "LEAST_FREE_BYTES", 0)
    project, settings = site.project(6), site.store.settings
    project.gold("t0")
    assert list(faults(settings)) == ["workers"]
    site.worker_alive()
    assert faults(settings) == {}
    assert "STORE_URL" in faults(settings, store_url=str(tmp_path / "elsewhere"))["store"]
    assert "Cannot open" in faults(settings, database_url=f"sqlite:///{tmp_path}/no/x.db")["start"]
    assert "be reached" in faults(settings, redis_url=f"unix://{tmp_path}/none.sock")["Redis"]
    with site.store.write() as session:
        session.execute(update(Project).values(spent=0))
    assert faults(settings)["ledger"].endswith("spent in p.")
