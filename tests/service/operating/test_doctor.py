import json
import socket
from dataclasses import replace

import pytest
from sqlalchemy import text, update

from goldloop.operating import doctor
from goldloop.store import migrating
from goldloop.store.tables import Project
from tests.support import live


@pytest.fixture(autouse=True)
def _any_disk_will_do(monkeypatch):
    monkeypatch.setattr(doctor, "LEAST_FREE_BYTES", 0)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def faults(settings, **changed):
    return {it.subject: it.fault for it in doctor.examine(replace(settings, **changed)) if it.fault}


def test_it_names_missing_workers_a_wrong_store_and_uneven_books(site, tmp_path, monkeypatch):
    project, settings = site.project(6), site.store.settings
    project.gold("t0")
    assert list(faults(settings)) == ["workers"]
    site.worker_alive()
    assert faults(settings) == {}
    assert "STORE_URL" in faults(settings, store_url=str(tmp_path / "elsewhere"))["files"]
    assert list(faults(settings, store_url="nonsense://x", redis_url="x")) == ["store", "Redis"]
    with site.store.write() as session:
        session.execute(update(Project).values(spent=0))
    assert faults(settings)["ledger"].endswith("spent in p.")
    monkeypatch.setattr(doctor, "LEAST_FREE_BYTES", 10**18)
    assert "MB free" in faults(settings)["disk"]


def test_it_names_a_newer_or_earlier_schema_and_changes_neither(site):
    for schema, cause in (("9999", "newer Goldloop"), ("0001", "next start backs it up")):
        with site.store.write() as session:
            session.execute(text(f"UPDATE alembic_version SET version_num = '{schema}'"))
        assert cause in faults(site.store.settings)["database"]
        with site.store.read() as session:
            assert migrating.schema_of(session.connection()) == schema


def test_one_fault_hides_no_other_and_no_password_is_shown(tmp_path, closed_port):
    (file := tmp_path / "file").touch()
    env = live.environment(
        file / "home",
        database_url=f"postgresql://me:sesame@127.0.0.1:{closed_port}/x",
        redis_url=f"redis://:sesame@127.0.0.1:{closed_port}",
    )
    done = live.command(env, "doctor", "--json", check=False)
    found = {each["subject"]: each["fault"] for each in json.loads(done.stdout)["checks"]}
    assert (done.returncode, done.stderr) == (1, "")
    assert list(found) == ["home", "database", "store", "Redis"]
    assert all("Not a directory" in found[each] for each in ("home", "store"))
    assert all("refused" in found[each] for each in ("database", "Redis"))
    assert "sesame" not in done.stdout


def test_an_upload_that_went_with_an_erased_item_is_no_fault(sqlite_site):
    project = sqlite_site.project(6)
    project.finished(project.admin.post(project.path("/erasures"), item="t1")["job"])
    assert "files" not in faults(sqlite_site.store.settings)
