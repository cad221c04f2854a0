"""A project in the middle of its life, and a real value for each name that a request may hold."""

import io
import json
import random

from PIL import Image

from goldloop.people import accounts
from tests.support import texts
from tests.support.fuzzing import zipped


def file_of(modality, records, labels=True):
    """The name and content of an upload that holds these records, with other content."""
    rows, files = [], {}
    for record in records:
        row = {k: v for k, v in record.items() if labels or k not in texts.ANSWERS}
        if modality == "table":
            row |= {"length": len(text := row.pop("text")), "first": text[0]}
        elif modality == "image":
            pixels = random.Random(row.pop("text")).randbytes(64)
            Image.frombytes("L", (8, 8), pixels).save(data := io.BytesIO(), "PNG")
            row["file_name"] = f"{row['id']}.png"
            files[row["file_name"]] = data.getvalue()
        rows.append(json.dumps(row) + "\n")
    lines = "".join(rows).encode()
    return (
        ("items.zip", zipped(files | {"metadata.jsonl": lines}))
        if files
        else ("items.jsonl", lines)
    )


def busy_project(site, task="single", modality="text"):
    encoders, make = ["pixels"] * (modality == "image"), texts.MAKERS[task]
    project = site.project(0, task=task, modality=modality, encoders=encoders)
    test = [each | {"split": "test", "tier": "gold_verified"} for each in make(20, 1, "x")]
    for records, labels in ((make(60) + test, True), (make(40, 3, "u"), False)):
        project.truth |= {each["id"]: each[project.field] for each in records}
        name, content = file_of(modality, records, labels)
        (path := site.folder / name).write_bytes(content)
        job = project.finished(project.admin.upload(project.name, path))
        assert job["state"] == "done", job["error"]
    job = project.round(30)
    ann = project.person("ann")
    labelled = project.label(ann, 6)
    project.gold(labelled[0])

    def finished(rest, **body):
        job = project.finished(project.admin.post(project.path(rest), **body)["job"])
        assert job["state"] == "done", job["error"]
        return job

    finished("/releases", name="r1")
    compared = finished("/comparisons", old="r1")
    finished("/archive")
    finished("/model/package")
    mine, doubted = project.take(project.admin, 2)
    project.admin.put(f"/assignments/{doubted['id']}/flag", note="Is it?")
    project.admin.post(project.path("/replies"), item=doubted["item"]["id"], reply="It is.")
    label = texts.CLASSES[0]
    real = dict.fromkeys(("label", "class", "true", "predicted", "none_class"), label)
    real |= dict.fromkeys(("item", "like"), labelled[1])
    real |= dict.fromkeys(("name", "annotator"), "ann")
    real |= dict.fromkeys(("release", "old"), "r1")
    real |= dict.fromkeys(("number", "round", "source", "reply", "size"), 1)
    real |= {"project": project.name, "job": job["id"], "assignment": mine["id"]}
    real |= {"comparison": compared["id"], "table": "curve", "text": records[0]["text"]}
    real |= {"q": "rain", "keywords": "rain", "pattern": "r.in", "strategy": "margin"}
    real["token"] = accounts.digest(project.admin.post("/me/tokens")["token"])[:12]
    real["digest"] = (mine["item"]["image"] or "0").rpartition("/")[2]
    real["phrase"] = texts.MAKERS[task](1)[0]["text"].split()[0]
    spans = [{"start": 0, "end": 2, "label": label}]
    real |= {"labels": [label], "spans": spans, "classes": texts.CLASSES[:2]}
    return project, real
