"""Goldloop inside the test's process, where the test decides when jobs run."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from flask import Flask
from sqlalchemy import func, select, update

from goldloop import jobs
from goldloop.client import Client, project_path
from goldloop.people import accounts
from goldloop.store import Store
from goldloop.store.tables import Assignment, Charge, Project
from goldloop.tasks import TASKS
from goldloop.web import local
from goldloop_workers.jobs.worker import Worker
from tests.support import texts


@dataclass
class Site:
    store: Store
    app: Flask
    folder: Path
    # Kinds of job that are cancelled as they come up.
    left_out = ()

    def client(self, token):
        return local.in_process(self.app, token)

    def admin(self):
        with self.store.write() as session:
            user = accounts.operator(session)
            token = accounts.issue_token(session, user.id, accounts.TokenKind.API)
        return self.client(token)

    def worker_alive(self):
        for queue in jobs.Queue:
            Worker(self.store, queue).beat()

    def run_jobs(self):
        worker = Worker(self.store, jobs.Queue.ROUNDS)
        for _ in range(200):
            with self.store.read() as session:
                if (job := session.scalars(jobs.CLAIMABLE).first()) is None:
                    return
            if job.kind in self.left_out:
                with self.store.write() as session:
                    jobs.cancel(session, job.id)
            else:
                worker.perform(job.id)
        raise AssertionError("jobs keep starting more jobs")

    def project(self, count=60, name="p", **settings):
        """A project of `count` unlabelled items. Unless asked for, nothing happens by itself."""
        defaults = {"classes": texts.CLASSES, "encoders": [], "auto_rounds": False, "test_size": 0}
        defaults |= {"check_share": 0}
        api = self.admin()
        api.post("/projects", name=name, **defaults | settings)
        task = settings.get("task", "single")
        project = Workplace(self, api, name, {}, TASKS[task].FIELD)
        if count:
            project.add(texts.MAKERS[task](count))
        return project


@dataclass
class Workplace:
    """One project, with short ways to do what its people do."""

    site: Site
    admin: Client
    name: str
    truth: dict
    field: str

    def path(self, rest=""):
        return project_path(self.name, rest)

    def get(self, rest, **query):
        return self.admin.get(self.path(rest), **query)

    def change(self, **settings):
        return self.admin.call("PATCH", self.path(), settings)

    def person(self, name, role="annotator"):
        added = self.admin.post(self.path("/members"), name=name, role=role, token=True)
        return self.site.client(added["token"])

    def finished(self, job):
        self.site.run_jobs()
        return self.admin.get(f"/jobs/{job['id']}")

    def add(self, records, labels=False, **options):
        self.truth |= {each["id"]: each.get(self.field) for each in records if "id" in each}
        path = texts.write(self.site.folder / "items.jsonl", records, labels)
        return self.finished(self.admin.upload(self.name, path, **options))

    def round(self, size=None, **body):
        job = self.finished(self.admin.post(self.path("/rounds"), size=size, **body)["job"])
        assert job["state"] == "done", job["error"]
        return job

    def ask(self, api, count=1, **body):
        return api.post(self.path("/assignments"), count=count, **body)

    def take(self, api, count=1, **body):
        return self.ask(api, count, **body)["assignments"]

    def answer(self, api, assignment, label=None):
        label = self.truth[assignment["item"]["id"]] if label is None else label
        api.put(f"/assignments/{assignment['id']}/answer", **{self.field: label})

    def label(self, api, count):
        taken = self.take(api, count)
        for assignment in taken:
            self.answer(api, assignment)
        return [assignment["item"]["id"] for assignment in taken]

    def mislabel(self, api, count):
        taken = self.take(api, count)
        for assignment in taken:
            self.answer(api, assignment, texts.wrong(self.truth[assignment["item"]["id"]]))
        return [assignment["item"]["id"] for assignment in taken]

    def terms(self, name, **terms):
        self.admin.call("PATCH", self.path(f"/team/{name}"), terms)
        self.site.run_jobs()

    def sources(self):
        return {each["name"]: each for each in self.get("/team")["sources"]}

    def gold(self, item, api=None, **body):
        (api or self.admin).put(
            self.path(f"/items/{item}/gold"), **body or {self.field: self.truth[item]}
        )

    def export(self):
        self.admin.export(self.name, target := io.BytesIO())
        return {row["id"]: row for row in map(json.loads, target.getvalue().splitlines())}

    def let_leases_run_out(self):
        with self.site.store.write() as session:
            session.execute(update(Assignment).values(expires_at=0))

    def check_books(self):
        with self.site.store.read() as session:
            project = session.scalars(select(Project).where(Project.name == self.name)).one()
            charged = select(func.sum(Charge.amount)).where(Charge.project_id == project.id)
            held = select(func.sum(Assignment.reserved + Assignment.reserved_for_review))
            held = held.where(Assignment.project_id == project.id)
            assert project.spent == (session.scalar(charged) or 0)
            assert project.reserved == (session.scalar(held) or 0)
            assert project.budget is None or project.spent + project.reserved <= project.budget
