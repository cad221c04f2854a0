"""Time the dashboard's data on a project of 1,000,000 items and 100,000 answers.

    python -m benchmarks.dashboard [--items N] [--answers N] [--home FOLDER]

The texts are made up. Twenty people's answers are put in the database directly, in five stages with
a real round after each, and those rounds are then copied to make a curve of 100 points.
"""

import random
import tempfile
import time
from pathlib import Path

import click
from sqlalchemy import insert, select

from benchmarks.live import percentiles, row, settle, timed
from goldloop import jobs, projects
from goldloop.crowd import sources
from goldloop.labelling import labels
from goldloop.people import accounts, members
from goldloop.store.states import AssignmentState, Errand, ItemState, JobState, Role, Split
from goldloop.store.tables import Answer, Assignment, Charge, Item, Job, Round
from tests.support import live, texts

NAME, PEOPLE, POINTS, CHUNK = "big", 20, 100, 2_000
STAGES = (0.001, 0.01, 0.03, 0.1, 1.0)
READS = ("/progress", "", "/analysis", "/team", "/reviews")


def plant(store, truth, count):
    """Answer so many more items, nine in ten rightly, with all the rows that a request writes."""
    rng = random.Random(count)
    with store.write() as session:
        project, people = projects.get(session, NAME), []
        for name in (f"simulated-{number}" for number in range(PEOPLE)):
            user = accounts.find(session, name) or accounts.create(session, name)
            members.set_role(session, project, user, Role.ANNOTATOR)
            people.append(sources.person(session, project, user.id))
        free = (
            Item.project_id == project.id,
            Item.state == ItemState.FREE,
            Item.split == Split.TRAIN,
        )
        found = session.execute(select(Item.id, Item.key).where(*free).limit(count)).all()
        ids = {
            each["name"]: each["id"]
            for each in projects.view(session, project).model_dump()["classes"]
        }
    for start in range(0, count, CHUNK):
        rows = [
            {"project_id": project.id, "item_id": item_id, "assignment_id": item_id}
            | {"user_id": (person := rng.choice(people)).user_id, "source_id": person.id}
            | {"value": ids[truth[key] if rng.random() < 0.9 else texts.wrong(truth[key])]}
            for item_id, key in found[start : start + CHUNK]
        ]
        with store.write() as session:
            locked, price = projects.lock(session, project.id), project.answer_price
            leased = {
                "state": AssignmentState.ANSWERED,
                "errand": Errand.FIRST,
                "expires_at": 0,
                "price": price,
            }
            session.execute(insert(Assignment), [r | leased | {"id": r["item_id"]} for r in rows])
            session.execute(
                insert(Answer), [r | {"version": 1, "milliseconds": 4_000} for r in rows]
            )
            session.execute(
                insert(Charge), [r | {"purpose": "labelling", "amount": price} for r in rows]
            )
            labels.derive_all(session, locked, [each["item_id"] for each in rows])
            locked.spent += price * len(rows)


def lengthen(store):
    with store.write() as session:
        project = projects.get(session, NAME)
        last = session.scalars(select(Round).order_by(Round.number.desc())).first()
        same = {column.key: getattr(last, column.key) for column in Round.__table__.columns}
        for number in range(last.number + 1, POINTS + 1):
            job = Job(project_id=project.id, kind=jobs.Kind.ROUND, queue=jobs.Queue.ROUNDS)
            job.arguments, job.state = {"automatic": False}, JobState.DONE
            session.add(job)
            session.flush()
            session.add(Round(**same | {"id": None, "job_id": job.id, "number": number}))


def fill(server, folder, items, answers):
    api, records = server.api(), texts.rows(items)
    truth, path = texts.truth(records), f"/projects/{NAME}"
    api.post("/projects", name=NAME, classes=texts.CLASSES, encoders=[], auto_rounds=False)
    api.wait(api.upload(NAME, texts.write(folder / "items.jsonl", records)))
    with server.store.read() as session:
        tests = session.scalars(select(Item.key).where(Item.split == Split.TEST)).all()
    for start in range(0, len(tests), 500):
        # Some are Gold against the texts' topics, so that the model has errors to analyse.
        gold = [
            {"item": key, "label": texts.wrong(truth[key]) if key.endswith("7") else truth[key]}
            for key in tests[start : start + 500]
        ]
        api.post(f"{path}/reviews", reviews=gold)
    planted = 0
    for share in STAGES:
        plant(server.store, truth, int(share * answers) - planted)
        planted = int(share * answers)
        api.wait(api.post(f"{path}/rounds", size=0)["job"])
        settle(api, NAME)
    lengthen(server.store)


@click.command(help=__doc__)
@click.option("--items", default=1_000_000)
@click.option("--answers", default=100_000)
@click.option("--home", type=Path, help="Keep the project here, and use it if it is there.")
def main(items, answers, home):
    with (
        tempfile.TemporaryDirectory() as folder,
        live.serving(home or Path(folder, "home")) as server,
    ):
        api, path = server.api(), f"/projects/{NAME}"
        if not api.get("/projects")["projects"]:
            fill(server, Path(folder), items, answers)
        api.wait(api.post(f"{path}/team/judge")["job"])
        print("| measure | result |\n| --- | --- |")
        started = time.perf_counter()
        api.wait(api.post(f"{path}/team/judge")["job"])
        row(
            "judging every answer, database work included", f"{time.perf_counter() - started:.1f} s"
        )
        for rest in READS:
            address = f"/api/v1{path}{rest}" if rest else path
            times = [
                timed(lambda at=address: api.http.get(server.url + at).raise_for_status())
                for _ in range(20)
            ]
            row(f"GET {rest}" if rest else "the dashboard's page", percentiles(times))


if __name__ == "__main__":
    main()
