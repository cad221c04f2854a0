import errno
import io

import pytest
from sqlalchemy import func, select

from goldloop import jobs, projects
from goldloop.errors import Refusal
from goldloop.operating import retention
from goldloop.pool import imports
from goldloop.store import ownership
from goldloop_workers.jobs import running
from goldloop_workers.jobs.removal import deleting
from tests.support import texts
from tests.support.traces import traces

MARK = "zqxjkvwmark"


def delete(project, api=None):
    given = {"confirm": project.name}
    return (api or project.admin).call("DELETE", project.path(), params=given)["job"]


def id_of(project):
    with project.site.store.read() as session:
        return projects.get(session, project.name).id


def rows_of(site, project_id):
    with site.store.read() as session:
        counted = select(func.count())
        found = {
            it.name: session.scalar(counted.select_from(it).where(ownership.owned(it, project_id)))
            for it in ownership.tables()
        }
    return {name: count for name, count in found.items() if count}


def files_of(site, project_id):
    return [
        it
        for top in ("projects", "archives")
        for it in site.store.files.inside(f"{top}/{project_id}")
    ]


def busy(site, name):
    project = site.project(30, name, guidelines=f"{name} {MARK}")
    project.round(5)
    project.gold(project.label(project.person(f"{name}'s"), 5)[0])
    for rest, body in (("/releases", {"name": "v1"}), ("/archive", {})):
        project.finished(project.admin.post(project.path(rest), **body)["job"])
    return project


def test_a_projects_rows_and_files_go_and_its_neighbours_stay(site):
    other, project = busy(site, "other"), busy(site, "doomed")
    number, theirs = id_of(project), id_of(other)
    before = rows_of(site, theirs), files_of(site, theirs)
    engineer = project.person("e", "engineer")
    with pytest.raises(Refusal, match="confirm with its name"):
        engineer.call("DELETE", project.path(), params={"confirm": "other"})
    job = delete(project, engineer)
    assert engineer.get("/projects") == {"projects": []}
    assert [each["name"] for each in project.admin.get("/projects")["projects"]] == ["other"]
    with pytest.raises(Refusal, match="goes on"):
        engineer.post(f"/jobs/{job['id']}/cancel")
    site.run_jobs()
    assert engineer.get(f"/jobs/{job['id']}")["state"] == "done"
    assert rows_of(site, number) == {"projects": 1, "members": 1, "jobs": 1}
    assert files_of(site, number) == []
    assert not {it for it in traces(site, f"doomed {MARK}") if "goldloop.db" not in it}
    assert (rows_of(site, theirs), files_of(site, theirs)) == before
    other.check_books()
    assert project.admin.get("/audit", project="doomed")["events"][0]["action"] == "delete_project"


def test_the_name_is_free_at_once_and_no_id_that_keys_a_cache_is_used_again(sqlite_site):
    first = sqlite_site.project(30)
    first.round(5)
    number, job = id_of(first), delete(first)
    delete(sqlite_site.project(0))
    sqlite_site.run_jobs()
    again = sqlite_site.project(0)
    assert again.add(texts.rows(12, 1, "u"))["id"] > job["id"]
    assert id_of(again) > number
    assert again.round(5)["result"]["queued"] == 5


def test_a_running_job_stops_and_what_it_writes_late_is_removed(sqlite_site):
    project, store = sqlite_site.project(9), sqlite_site.store
    number = id_of(project)
    run = running.claim(store, project.admin.post(project.path("/map"))["job"]["id"])

    def body(run):
        project.finished(delete(project))
        store.files.put(f"projects/{number}/late", io.BytesIO(b"late"))
        run.report(0.5)
        store.files.put("went-on", io.BytesIO())

    running.perform(run, body)
    assert files_of(sqlite_site, number) == []
    assert not store.files.exists("went-on")


def test_an_upload_that_was_under_way_is_cleared_away_too(sqlite_site, monkeypatch):
    project, store = sqlite_site.project(0), sqlite_site.store
    number = id_of(project)
    project.finished(delete(project))
    monkeypatch.setattr(retention, "GRACE_SECONDS", 0)
    retention.keep_up(store)
    assert rows_of(sqlite_site, number)["jobs"] == 1
    kept = imports.keep(store, number, "late.txt", io.BytesIO(b"late"))
    imports.receive(store, number, kept, imports.ImportOptions())
    sqlite_site.run_jobs()
    assert (rows_of(sqlite_site, number), files_of(sqlite_site, number)) == (
        {"projects": 1, "jobs": 1},
        [],
    )


def test_it_gives_way_to_other_projects_and_resumes_after_a_failure(sqlite_site, monkeypatch):
    monkeypatch.setattr(deleting, "READ_AT_ONCE", 10)
    other, project = sqlite_site.project(9, "other"), sqlite_site.project(30)
    number, job = id_of(project), delete(project)
    other.admin.post(other.path("/map"))
    running.perform(running.claim(sqlite_site.store, job["id"]), deleting.delete_project)
    assert project.admin.get(f"/jobs/{job['id']}")["state"] == "queued"
    assert rows_of(sqlite_site, number)["items"]
    running.perform(running.claim(sqlite_site.store, job["id"]), lambda _: 1 / 0)
    page = sqlite_site.app.test_client().get("/", headers=dict(project.admin.http.headers))
    assert "Try again" in page.text
    project.finished(project.admin.post(f"/jobs/{job['id']}/resume")["job"])
    assert rows_of(sqlite_site, number) == {"projects": 1, "jobs": 1}


def test_deleting_a_row_never_reads_all_of_a_table_that_grows_with_the_items(sqlite_site):
    small = {"orders", "certifications"}
    with sqlite_site.store.read() as session:
        for table in (each for each in ownership.tables() if each.name not in small):
            for key in table.foreign_keys:
                if key.column.table.name not in ("users", "projects"):
                    asked = f"SELECT 1 FROM {table.name} WHERE {key.parent.name} = 1"
                    plan = session.connection().exec_driver_sql(f"EXPLAIN QUERY PLAN {asked}")
                    assert plan.one()[-1].startswith("SEARCH"), asked


def test_a_deletion_that_is_resumed_waits_out_another_outage(sqlite_site, monkeypatch):
    def fill_the_disk(run):
        raise OSError(errno.ENOSPC, "No space left on device")

    def tried():
        running.perform(running.claim(sqlite_site.store, job["id"]), fill_the_disk)
        return project.admin.get(f"/jobs/{job['id']}")["state"]

    monkeypatch.setattr(jobs, "RETRY_SECONDS", [0])
    job = delete(project := sqlite_site.project(9))
    assert [tried(), tried()] == ["queued", "failed"]
    project.admin.post(f"/jobs/{job['id']}/resume")
    assert tried() == "queued"
