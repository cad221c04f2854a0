"""Import speed and memory, and what annotators feel of an import.

    python -m benchmarks.importing FOLDER [--rows N] [--team] [--way cli] [--case labelled.csv]

FOLDER keeps the made-up files between runs. Run it on an otherwise idle machine.
"""

import json
import re
import subprocess
import threading
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sqlalchemy import select

from benchmarks.live import THINK_SECONDS, percentiles, row, service, settle, timed
from goldloop import jobs
from goldloop.client import project_path
from goldloop.people.accounts import TokenKind
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import Job
from tests.support import live

CLASSES = [f"class {number}" for number in range(77)]
CASES = [f"{kind}.{it}" for it in ("csv", "jsonl", "parquet") for kind in ("plain", "labelled")]
WAYS = ("cli", "http", "client")
WORDS = 12


def made(folder, count, case, prefix="t"):
    """Texts of about 90 characters, with ids of their own."""
    if not (path := folder / f"{prefix}{count}-{case}").exists():
        rng = np.random.default_rng(count)
        words = ["".join(rng.choice([*"abcdefghijklmnop"], 3 + at % 8)) for at in range(20_000)]
        picks = np.array(words, object)[rng.zipf(1.2, (count, WORDS)) % len(words)]
        frame = pd.DataFrame({"id": [f"{prefix}{number}" for number in range(count)]})
        frame["text"] = [
            " ".join(each) + ("?" if at % 4 else ", ok") for at, each in enumerate(picks)
        ]
        if case.startswith("labelled"):
            frame["label"] = rng.choice(CLASSES, count)
        if case.endswith("jsonl"):
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def send(server, api, way, project, path):
    """From the command or the first byte sent, until the items can be seen."""
    if way == "cli":
        live.command(server.env, "import", project, path)
    elif way == "client":
        api.wait(api.upload(project, path))
    else:
        token = f"Authorization: Bearer {server.secret(TokenKind.API)}"
        url = f"{server.url}/api/v1{project_path(project, '/items')}"
        curl = ["curl", "-sS", "--noproxy", "*", "-H", token, "-F", f"file=@{path}", url]
        api.wait(json.loads(subprocess.check_output(curl))["job"])


def stop_jobs(server):
    with server.store.write() as session:
        for job_id in session.scalars(select(Job.id).where(Job.state.in_(UNFINISHED))).all():
            jobs.cancel(session, job_id)


def peak_megabytes(server):
    """Of the largest of the server and its workers."""
    pids = [server.process.pid]
    for children in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
        pids += children.read_text().split()
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return max(int(re.search(r"VmHWM:\s*(\d+)", each)[1]) for each in statuses) / 1000


def label_while(server, project, thread):
    api, times = server.api(), []
    thread.start()
    while thread.is_alive():
        started = time.perf_counter()
        for each in api.post(f"/projects/{project}/assignments")["assignments"]:
            api.put(f"/assignments/{each['id']}/answer", label=CLASSES[0])
            times.append(time.perf_counter() - started)
        time.sleep(THINK_SECONDS)
    return times


def job_seconds(server, after):
    with server.store.read() as session:
        done = session.scalars(select(Job).where(Job.created_at > after, Job.finished_at > 0))
        return ", ".join(f"{job.kind} {job.finished_at - job.started_at:.2f} s" for job in done)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--rows", default=1_000_000)
@click.option("--case", "cases", multiple=True, default=CASES, type=click.Choice(CASES))
@click.option("--way", "ways", multiple=True, default=WAYS, type=click.Choice(WAYS))
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
@click.option("--annotator", is_flag=True, help="Label in the same project meanwhile.")
@click.option("--add", is_flag=True, help="Time the jobs that follow, then add 1,000 rows.")
def main(folder, rows, cases, ways, team, annotator, add):
    folder.mkdir(parents=True, exist_ok=True)
    paths = {case: made(folder, rows, case) for case in cases}
    with service(team) as (server, _):
        api = server.api()
        for name, case, way in ((f"{c} {w}", c, w) for c in cases for w in ways):
            api.post("/projects", name=name, classes=CLASSES, encoders=[], auto_rounds=False)
            started, sending = time.time(), (server, api, way, name, paths[case])
            if annotator:
                send(server, api, "client", name, made(folder, 5_000, CASES[0], "first"))
                api.wait(api.post(f"/projects/{name}/rounds", size=2_000)["job"])
                stop_jobs(server)
                times = label_while(server, name, threading.Thread(target=send, args=sending))
                row(f"{name}: next item plus answer, {len(times)} times", percentiles(times))
            else:
                seconds = timed(lambda given=sending: send(*given))
                row(name, f"{seconds:.2f} s, {rows / seconds:,.0f} rows/s")
            if not team:
                row("peak memory so far", f"{peak_megabytes(server):.0f} MB")
            if add:
                settle(api, name)
                row("its jobs", job_seconds(server, started))
                started = time.time()
                send(server, api, way, name, made(folder, 1_000, case, "more"))
                settle(api, name)
                row("the jobs of 1,000 more rows", job_seconds(server, started))
            stop_jobs(server)


if __name__ == "__main__":
    main()
