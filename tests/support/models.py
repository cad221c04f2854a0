"""Projects that have a model, and that model's folder."""

import io
import tempfile
import zipfile
from pathlib import Path

from tests.support import texts


def taught(site, make=None, **settings):
    """A project after one round on 60 labels, and the records of its 20 Gold test items."""
    project = site.project(0, **settings)
    make = make or texts.MAKERS[settings.get("task", "single")]
    test = [each | {"split": "test", "tier": "gold_verified"} for each in make(20, 1, "x")]
    job = project.add(make(60) + test, labels=True)
    assert job["state"] == "done", job["error"]
    project.round(0)
    return project, test


def exported(project, number=None):
    path = project.path("/model/package")
    job = project.finished(project.admin.post(path, round=number)["job"])
    assert job["state"] == "done", job["error"]
    project.admin.download(path, archive := io.BytesIO(), round=job["result"]["round"])
    zipfile.ZipFile(archive).extractall(folder := tempfile.mkdtemp(dir=project.site.folder))
    return Path(folder)
