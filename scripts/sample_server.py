"""Keep a small made-up server of today's schema, on which later migrations are tested.

Run `python -m scripts.sample_server` before you draft a migration that follows a release.
"""

import json
import random
import socket
import sqlite3
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from PIL import Image
from sqlalchemy import select

from goldloop import projects
from goldloop.dashboard import deliveries
from goldloop.store.tables import Atlas, Base
from tests.conftest import open_site
from tests.support import texts
from tests.support.predicting import in_this_process
from tests.support.site import Workplace

SAMPLES = Path("tests/service/store/samples")
KEPT = ("id", "text", "split", "tier", *texts.ANSWERS)


def do(project, path, **body):
    reply = project.admin.post(project.path(path), **body)
    if job := reply.get("job"):
        assert (error := project.finished(job)["error"]) is None, error


def work_on(site, task):
    project = site.project(40, task, task=task, test_size=8, budget=900, answer_price="0.07")
    project.add(texts.MAKERS[task](30, 1, "g"), labels=True, gold=True)
    project.round(12)
    for item in project.label(api := project.person(f"Zoë {task}"), 6)[:3]:
        project.gold(item)
    project.mislabel(project.person(f"careless {task}"), 2)
    skipped, flagged, undone, _ = project.take(api, 4)
    api.put(f"/assignments/{skipped['id']}/skip")
    api.put(f"/assignments/{flagged['id']}/flag", note="Is 雨 “weather”?")
    project.answer(api, undone)
    api.call("DELETE", f"/assignments/{undone['id']}/answer")
    project.round(5)
    return project


def use_everything(project, receiver):
    do(project, "/webhooks", url=receiver)
    copy = texts.rows(1)[0] | {"id": "copy"}
    project.add([*texts.rows(60, 2, "u"), copy])
    project.add(texts.rows(9, 3, "d"), labels=True, split="diag", gold=True)
    do(project, "/actions", action="tag", value="kept", items=["u1", "u2"])
    do(project, "/actions", action="exclude", items=["g3"])
    project.round(5)
    do(
        project,
        "/classes/changes",
        edit={"name": "sport", "to": {"name": "sport", "definition": "Games and races."}},
    )
    do(project, "/certifications", error_rate=0.4, audit_size=25)
    do(project, "/rules", label="weather", keywords=["frost"])
    do(project, "/pilot", size=3)
    for path in ("/checks", "/map", "/index", "/unseal"):
        do(project, path)
    do(project, "/stream", items=[f"qxz {number} jvw" for number in range(60)])
    project.admin.call("POST", project.path("/rounds"), {}, headers={"Idempotency-Key": "k"})
    project.site.run_jobs()
    deliveries.queue_news(project.site.store)


def other_modalities(site):
    rng, colours = random.Random(0), ["red", "green"]
    with ZipFile(pictures := site.folder / "pictures.zip", "w") as archive:
        for number in range(8):
            picture = Image.new("RGB", (8, 8), colour := colours[number % 2])
            picture.putpixel((number, 0), (0, 0, 0))
            picture.save(data := BytesIO(), "PNG")
            archive.writestr(f"{colour}/{number}.png", data.getvalue())
    rows = (f"{rng.random() + n % 2:.3f},{rng.choice('ab')},{colours[n % 2]}\n" for n in range(20))
    (table := site.folder / "table.csv").write_text("".join(["size,kind,label\n", *rows]))
    for name, path, encoders in (("image", pictures, ["pixels"]), ("table", table, None)):
        project = site.project(0, name, classes=colours, modality=name, encoders=encoders)
        assert project.finished(project.admin.upload(name, path))["error"] is None
        project.round(0)
    # A model of a small table takes the least room.
    do(project, "/releases", name="v1")
    do(project, "/model/package")
    do(project, "/archive")
    with site.store.write() as session:
        table_id = projects.get(session, "table").id
        for atlas in session.scalars(select(Atlas).where(Atlas.project_id != table_id)).all():
            site.store.files.remove(f"projects/{atlas.project_id}/atlas")
            session.delete(atlas)


def holdings(site):
    """By project, what it has spent, and its items with their labels."""
    api, found = site.admin(), {}
    for each in api.get("/projects")["projects"]:
        project = Workplace(site, api, each["name"], {}, "")
        rows = [[row.get(key) for key in KEPT] for row in project.export().values()]
        found[project.name] = [project.get("/progress")["spent"], rows]
    return found


def fill(site, receiver):
    single, multilabel, _ = [work_on(site, task) for task in texts.MAKERS]
    use_everything(single, receiver)
    other_modalities(site)
    site.app.test_client().post("/api/v1/session", json={"name": "nobody", "password": "wrong"})
    site.worker_alive()
    do(single, "/actions", action="tag", value="late", items=["u5"])
    multilabel.admin.post(multilabel.path("/rounds"))


def keep(site):
    with ZipFile(draft := site.folder / "sample.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("holdings.json", json.dumps(holdings(site)))
        with closing(sqlite3.connect(site.folder / "goldloop.db")) as database:
            for table in Base.metadata.tables:
                assert database.execute(f"SELECT 1 FROM {table}").fetchone(), f"Fill {table} too."
            [(revision,)] = database.execute("SELECT version_num FROM alembic_version")
            database.execute("UPDATE workers SET name = queue")
            database.commit()
            database.execute("VACUUM INTO ?", [str(site.folder / "server.db")])
        archive.write(site.folder / "server.db", "server.db")
        for name in (*site.store.files.inside("projects"), *site.store.files.inside("archives")):
            archive.writestr(f"files/{name}", site.store.files.read(name))
    (SAMPLES / f"{revision}.zip").write_bytes(draft.read_bytes())


def main():
    with (
        TemporaryDirectory() as folder,
        socket.socket() as unused,
        pytest.MonkeyPatch.context() as patch,
    ):
        in_this_process(patch)
        unused.bind(("127.0.0.1", 0))
        url = f"sqlite:///{folder}/goldloop.db"
        with contextmanager(open_site)(Path(folder), url, private_webhooks=True) as site:
            fill(site, f"http://127.0.0.1:{unused.getsockname()[1]}/")
            keep(site)


if __name__ == "__main__":
    main()
