from sqlalchemy import JSON, LargeBinary, select

from goldloop import jobs
from goldloop.store.tables import Item, Job, Round
from goldloop_workers.jobs.exports import packing
from goldloop_workers.jobs.exports.renumbering import MENDED
from tests.service.outputs.test_archives import other, pack, unpack  # noqa: F401
from tests.support.site import Workplace

# These hold no id of an item, import, source or job that is read again, and no path. Class ids
# count within a project, and stay.
PLAIN = {
    "projects": "last_class_id look encoders active_encoders team_agreement",
    "classes": "examples slots parent_id former_names heir_id",
    "imports": "options counts generated sources columns",
    "jobs": "result",
    "periods": "sums",
    "releases": "contents state card",
    "revisions": "changes recalled",
    "sources": "record rule practised",
    "streams": "scores",
    "arrivals": "fields image",
    "certifications": "outcome",
    "features": "ahead",
    "rounds": "spending reference model seconds",
    "items": "suggestions predicate context extra",
    "assignments": "shown",
    "exclusions": "gold",
    "labels": "accepted slots guess",
    "reviews": "accepted slots found",
    "answers": "value slots shown",
}


def test_each_column_that_could_hide_an_id_is_mended_or_known_to_hold_none():
    undecided = [
        str(column)
        for table in packing.carried()
        for column in table.c
        if isinstance(column.type, JSON | LargeBinary) or column.name.endswith("_id")
        if not column.foreign_keys
        if column.name not in (*MENDED.get(table.name, ()), *PLAIN.get(table.name, "").split())
    ]
    assert not undecided, "Add each to renumbering.MENDED, or to PLAIN here."


def move(project, site):
    assert unpack(site, pack(project))["error"] is None
    return Workplace(site, site.admin(), "p", project.truth, "label")


def test_a_later_round_leaves_the_files_of_a_moved_one_alone(other, sqlite_site):  # noqa: F811
    project = other.project(20)
    with other.store.write() as session:
        session.add(
            Job(id=99, project_id=1, kind="judge", queue="rounds", state="done", arguments={})
        )
    project.round(3)
    moved = move(project, sqlite_site)
    with sqlite_site.store.write() as session:
        session.add(
            Job(id=99, project_id=1, kind="judge", queue="rounds", state="done", arguments={})
        )
    moved.round(3)
    with sqlite_site.store.read() as session:
        first, second = session.scalars(select(Round).order_by(Round.number))
    assert "/100-" in first.inputs["labels"]
    assert second.job_id == 100
    assert first.inputs["labels"] != second.inputs["labels"]


def test_an_erasure_that_is_resumed_after_a_move_erases_its_own_item(other, sqlite_site):  # noqa: F811
    sqlite_site.project(20, name="neighbour")
    project = other.project(20)
    with other.store.write() as session:
        key = session.get_one(Item, 5).key
        given = {"item_id": 5, "copies": False, "user_id": 1}
        failed = {"state": "failed", "error": "The disk is full.", "arguments": given}
        session.add(Job(project_id=1, kind=jobs.Kind.ERASE, queue="heavy", **failed))
    moved = move(project, sqlite_site)
    with sqlite_site.store.write() as session:
        jobs.resume(session, session.scalars(select(Job.id).filter_by(kind="erase")).one())
    sqlite_site.run_jobs()
    with sqlite_site.store.read() as session:
        assert session.scalars(select(Item.project_id).where(Item.erased_at > 0)).all() == [2]
    assert key not in moved.export()
