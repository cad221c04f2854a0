"""A fault drill: real processes on a small disk of their own, with annotators at work throughout.

Each fault returns the time at which it ended. The test and benchmarks/faults.py share them.
"""

import itertools
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import httpx
import psutil
import redis
from PIL import Image
from sqlalchemy import func, select, update

from goldloop.client import Client
from goldloop.errors import Conflict
from goldloop.settings import Settings
from goldloop.store import Store
from goldloop.store.states import UNFINISHED, JobState
from goldloop.store.tables import Answer, Charge, Features, Import, Item, Job, Project
from tests.support import live, services, texts
from tests.support.services import eventually
from tests.support.site import Site

DISK = "256m"
ANNOTATORS = 4
THINK_SECONDS = 0.5
PRICE = 2
ROWS, IMAGES = 2_100, 400


class NoSmallDisk(Exception):
    """Mounting one takes root."""


@contextmanager
def small_disk():
    with TemporaryDirectory() as folder:
        if not shutil.which("mount") or sys.platform != "linux":
            raise NoSmallDisk("This is not Linux.")
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK},mode=755", "tmpfs", folder]
        if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
            raise NoSmallDisk(done.stderr)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Annotators:
    """Like the labelling page, each sends an answer again until the server has replied to it."""

    def __init__(self):
        self.acknowledged, self.refusals = {}, Counter()
        self.stopping = threading.Event()

    def send(self, api, method, path, **body):
        while not self.stopping.wait(THINK_SECONDS / 2):
            with suppress(httpx.TransportError):
                if (reply := api.http.request(method, path, json=body)).is_success:
                    return reply.json()
                self.refusals[reply.status_code, reply.json()["error"]] += 1
                if reply.status_code < 500:
                    break
        return None

    def work(self, api, truth):
        while not self.stopping.is_set():
            work = self.send(api, "POST", "/projects/p/assignments", resume=True)
            for each in work["assignments"] if work else ():
                label = truth[item := each["item"]["id"]]
                if self.send(api, "PUT", f"/assignments/{each['id']}/answer", label=label):
                    self.acknowledged[each["id"]] = item, label

    def were_told(self, status, cause):
        return any(it == status and cause in text for it, text in list(self.refusals))


class Drill:
    def __init__(self, stack, disk, team, *, hurried):
        """Hurried, it does not wait for a dead worker's silence to be noticed."""
        self.stack, self.disk, self.hurried = stack, disk, hurried
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.port, self.numbers = services.free_port(), itertools.count(1)
        self.postgres = self.redis = self.workers = None
        home, database_url = disk / "home", f"sqlite:///{disk}/home/goldloop.db"
        if team:
            (data := disk / "postgres").mkdir()
            self.postgres = stack.enter_context(services.postgres_service(data))
            self.redis = stack.enter_context(services.redis_service())
            database_url = self.postgres.url
        self.env = live.environment(
            home, database_url=database_url, redis_url=team and self.redis.url
        )
        self.store = stack.enter_context(
            closing(Store(Settings(home, database_url, f"{home}/store")))
        )
        self.site = _Remote(self.store, self, self.folder)
        if team:
            self.workers = stack.enter_context(live.process(self.env, "worker"))
        self.start_web()
        self.project = self.site.project(0, answer_price=PRICE, budget=100_000, auto_rounds=True)
        self.admin = self.project.admin
        self.upload(1_000)
        self.wait_for_jobs()

    def start_web(self):
        self.web = self.stack.enter_context(
            live.process(self.env, "serve", "--port", str(self.port))
        )
        assert any("Ctrl-C" in line for line in self.web.stdout)

    def start_annotators(self):
        self.annotators = Annotators()
        threads = self.stack.enter_context(ThreadPoolExecutor(ANNOTATORS))
        self.stack.callback(self.annotators.stopping.set)
        people = [self.project.person(f"a{number}") for number in range(ANNOTATORS)]
        self.working = [
            threads.submit(self.annotators.work, api, self.project.truth) for api in people
        ]
        self.answers_come()

    def upload(self, count):
        records = texts.rows(count, number := next(self.numbers), f"{number}-")
        self.project.truth |= texts.truth(records)
        return self.admin.upload("p", texts.write(self.folder / "items.jsonl", records))

    def start_round(self):
        return self.admin.post("/projects/p/rounds", size=40)["job"]

    def count(self, *where):
        with self.store.read() as session:
            return session.scalar(select(func.count()).where(*where))

    def wait_for_jobs(self, *which):
        def are_done():
            # Workers give way to every other program, and on a busy machine would hardly run.
            for each in self.worker_processes() if self.hurried else ():
                with suppress(psutil.Error):
                    each.nice(os.nice(0))
            return not self.count(Job.state.in_(UNFINISHED), *which)

        eventually(are_done, pause=0.2)

    def worker_processes(self):
        return psutil.Process((self.workers or self.web).pid).children()

    def answers_come(self):
        before = len(self.annotators.acknowledged)
        eventually(lambda: len(self.annotators.acknowledged) > before)

    def jobs_run(self):
        """Whatever job the fault has hit is done, and so is a new round."""
        self.wait_for_jobs((Job.crashes > 0) | (Job.setbacks > 0))
        self.wait_for_jobs(Job.id == self.start_round()["id"])

    def kill_worker(self, queue, start, *half_way):
        """While its job is half-way. If the job was too quick for that, another is started."""
        for _ in range(10):
            running = (Job.id == (job := start())["id"], Job.state == JobState.RUNNING, *half_way)
            ended = (Job.id == job["id"], Job.state.not_in(UNFINISHED))
            eventually(lambda: self.count(*running) or self.count(*ended), pause=0.005)  # noqa: B023
            [worker] = [each for each in self.worker_processes() if queue in each.cmdline()]
            worker.suspend()
            if self.count(*running):
                break
            worker.resume()
        else:
            raise AssertionError("no job was caught half-way")
        worker.kill()
        killed = time.monotonic()
        if self.hurried:
            with self.store.write() as session:
                session.execute(update(Job).filter_by(id=job["id"]).values(heartbeat_at=0))
        eventually(lambda: self.count(Job.id == job["id"], Job.crashes > 0) or self.count(*ended))
        return killed

    def kill_the_web_process(self):
        self.web.kill()
        self.web.wait()
        killed = time.monotonic()
        self.start_web()
        return killed

    def kill_a_worker_in_a_round(self):
        return self.kill_worker("rounds", self.start_round, Job.progress > 0)

    def kill_a_worker_in_an_import(self):
        unseen = select(Item.id).join(Import).where(~Import.published).exists()
        return self.kill_worker("rounds", lambda: self.upload(ROWS), unseen)

    def kill_a_worker_in_an_encoding(self):
        def start():
            rng, name = random.Random(number := next(self.numbers)), f"images{number}"
            with ZipFile(path := self.folder / "images.zip", "w") as archive:
                for each in range(IMAGES):
                    Image.frombytes("L", (8, 8), rng.randbytes(64)).save(data := BytesIO(), "PNG")
                    archive.writestr(f"{each}.png", data.getvalue())
            self.site.project(0, name, modality="image", encoders=["pixels"])
            self.admin.upload(name, path)
            mine = select(Job.id).join(Project).where(Project.name == name, Job.kind == "encode")
            return {"id": eventually(lambda: self.first(mine), pause=0.005)}

        return self.kill_worker("heavy", start, select(Features).where(~Features.complete).exists())

    def first(self, query):
        with self.store.read() as session:
            return session.scalar(query)

    def flush_redis(self):
        """While it holds the message of a job that waits for a busy worker."""
        self.start_round()
        with redis.Redis.from_url(self.redis.url) as client:
            eventually(lambda: self.start_round() and client.llen("rq:queue:rounds"))
            client.flushall()
        return time.monotonic()

    def restart_redis(self):
        self.redis.stop()
        self.start_round()
        self.answers_come()
        self.redis.start()
        return time.monotonic()

    def restart_postgresql(self):
        """As a crash would, in the middle of an import."""
        job = self.upload(ROWS)
        eventually(lambda: self.count(Job.id == job["id"], Job.progress > 0), pause=0.005)
        self.postgres.stop()
        eventually(lambda: self.annotators.were_told(503, "database cannot be reached"))
        self.postgres.start()
        return time.monotonic()

    def fill_the_disk(self):
        """Until an upload has been refused, and an answer or a job has met the full disk too."""
        assert os.path.ismount(self.disk)
        upload = {"file": ("more.txt", b"rain and wind\n" * 10_000)}

        def fill():
            with suppress(OSError), (self.disk / "ballast").open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))

        def is_felt():
            fill()
            self.admin.http.post("/projects/p/rounds")
            return self.annotators.were_told(507, "disk is full") or self.count(Job.setbacks > 0)

        fill()
        refused = self.admin.http.post("/projects/p/items", files=upload)
        assert (refused.status_code, "disk is full" in refused.text) == (507, True)
        eventually(is_felt, pause=0.5)
        (self.disk / "ballast").unlink()
        return time.monotonic()

    def faults(self):
        found = [self.fill_the_disk, self.kill_a_worker_in_an_encoding]
        found += [self.kill_a_worker_in_a_round, self.kill_a_worker_in_an_import]
        if self.postgres:
            found += [self.flush_redis, self.restart_redis, self.restart_postgresql]
        return [*found, self.kill_the_web_process]

    def spend_the_budget(self):
        def is_lowered():
            with suppress(Conflict):
                spent = self.project.get("/progress")["spent"]
                return self.project.change(budget=spent + 3 * ANNOTATORS * PRICE + 1)

        budget = eventually(is_lowered)["budget"]
        eventually(lambda: self.project.get("/progress")["spent"] == budget - 1)
        self.annotators.stopping.set()
        for each in self.working:
            each.result()

    def check(self):
        """Once the annotators have stopped."""
        check_answers(self.project, self.annotators.acknowledged)
        assert {status for status, _ in self.annotators.refusals} <= {404, 503, 507}
        with self.store.read() as session:
            assert not session.scalars(select(Job.error).where(Job.error.is_not(None))).all()
        assert self.project.export().keys() == self.project.truth.keys()
        assert self.count(Features.complete) == self.count(Project.modality == "image") > 0


def check_answers(project, acknowledged):
    """Each is there once and is paid for once, and no item went to two people."""
    with project.site.store.snapshot() as session:
        kept = select(Answer.assignment_id, Item.key, Answer.value).join(Item)
        answers = session.execute(kept).all()
        charged = session.scalars(select(Charge.assignment_id)).all()
    names = {each["id"]: each["name"] for each in project.get("")["classes"]}
    assert acknowledged.items() <= {id_: (key, names[it]) for id_, key, it in answers}.items()
    assert len({each.key for each in answers}) == len(answers)
    assert sorted(charged) == sorted(each.assignment_id for each in answers)
    assert project.get("/progress")["spent"] == PRICE * len(answers)
    project.check_books()


class _Remote(Site):
    def __init__(self, store, drill, folder):
        super().__init__(store, None, folder)
        self.drill = drill

    def client(self, token):
        return self.drill.stack.enter_context(Client(f"http://127.0.0.1:{self.drill.port}", token))


@contextmanager
def drill(*, team, hurried):
    with small_disk() as disk, ExitStack() as stack:
        yield Drill(stack, disk, team, hurried=hurried)
