import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from goldloop.errors import Refusal
from goldloop.models import packages
from goldloop.operating import backups
from goldloop.store import copies
from goldloop.store.tables import Project
from tests.conftest import open_site
from tests.support import models, texts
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


def test_a_damaged_or_newer_backup_is_refused_and_leaves_the_server_empty(
    sqlite_site, other, tmp_path
):
    other.project(6)
    backups.write(other.store, whole := tmp_path / "whole.zip")
    with ZipFile(whole) as archive:
        database = Path(archive.extract(backups.DATABASE, tmp_path))
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    for content, cause in (
        (database.read_bytes(), "newer Goldloop"),
        (b"notes" * 99, "not a whole"),
    ):
        with ZipFile(path := tmp_path / "other.zip", "w") as archive:
            archive.writestr(backups.DATABASE, content)
        with pytest.raises(Refusal, match=cause):
            backups.restore(sqlite_site.store, path)
    assert backups.restore(sqlite_site.store, whole) > 6


@pytest.mark.parametrize("removal", ["erase", "delete"])
def test_no_backup_is_written_if_files_are_removed_under_it(other, tmp_path, monkeypatch, removal):
    project, packed = other.project(12), copies.packed
    project.finished(project.admin.post(project.path("/releases"), name="v1")["job"])

    def once_the_rows_are_read(*given):
        if removal == "erase":
            project.admin.post(project.path("/erasures"), item="t1")
        else:
            project.admin.call("DELETE", project.path(""), params={"confirm": "p"})
        other.run_jobs()
        return packed(*given)

    with monkeypatch.context() as patch, pytest.raises(Refusal, match="No backup was written"):
        patch.setattr(copies, "packed", once_the_rows_are_read)
        backups.write(other.store, tmp_path / "backup.zip")
    assert not (tmp_path / "backup.zip").exists()
    assert backups.write(other.store, tmp_path / "backup.zip")


def test_a_backup_is_not_restored_into_a_store_that_has_moved_on(sqlite_site, other, tmp_path):
    other.project(6)
    backups.write(other.store, path := tmp_path / "backup.zip")
    sqlite_site.store.files.put(later := "projects/1/releases/later", BytesIO(b"rows"))
    with pytest.raises(Refusal, match="GOLDLOOP_STORE_URL to an empty folder"):
        backups.restore(sqlite_site.store, path)
    sqlite_site.store.files.remove(later)
    [upload] = other.store.files.inside("projects/1/uploads")
    sqlite_site.store.files.put(upload, BytesIO(b"from an earlier try"))
    assert backups.restore(sqlite_site.store, path)


def test_a_round_never_gets_the_package_of_a_lost_one_with_its_number(sqlite_site):
    project, _ = models.taught(sqlite_site)
    models.exported(project)
    with sqlite_site.store.read() as session:
        played = packages.find_round(session, session.get_one(Project, 1))
    assert packages.kept(sqlite_site.store, played)
    played.created_at += 60
    assert not packages.kept(sqlite_site.store, played)


def test_a_backup_without_the_servers_settings_is_refused(other, tmp_path):
    with pytest.raises(Refusal, match="has no account or project"):
        backups.write(other.store, path := tmp_path / "backup.zip")
    other.project(6)
    other.store.files.remove("projects")
    with pytest.raises(Refusal, match="none of the files"):
        backups.write(other.store, path)
    assert not path.exists()


def test_a_backup_replaces_only_another(other, tmp_path):
    other.admin()
    with pytest.raises(Refusal, match="not an earlier backup"):
        backups.write(other.store, other.folder / "goldloop.db")
    (path := tmp_path / "backup.zip").touch()
    assert backups.write(other.store, path) == backups.write(other.store, path)
