"""A project in the middle of its life, and a real value for each name that a request may hold."""

from tests.support import texts
from tests.support.models import taught


def busy_project(site, task="single"):
    project, _ = taught(site, task=task)
    project.add(records := texts.MAKERS[task](40, 3, "u"))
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
    [mine] = project.take(project.admin)
    label = texts.CLASSES[0]
    real = dict.fromkeys(("label", "class", "true", "predicted", "none_class"), label)
    real |= dict.fromkeys(("item", "like"), labelled[1])
    real |= dict.fromkeys(("name", "annotator"), "ann")
    real |= dict.fromkeys(("release", "old"), "r1")
    real |= dict.fromkeys(("number", "round", "source_id", "size"), 1)
    real |= {"project": project.name, "job": job["id"], "assignment": mine["id"]}
    real |= {"comparison": compared["id"], "table": "curve", "text": records[0]["text"]}
    real |= {"q": "rain", "keywords": "rain", "pattern": "r.in", "strategy": "margin"}
    real["phrase"] = texts.MAKERS[task](1)[0]["text"].split()[0]
    spans = [{"start": 0, "end": 2, "label": label}]
    real |= {"labels": [label], "spans": spans, "classes": texts.CLASSES[:2]}
    return project, real
