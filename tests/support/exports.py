"""Short ways to take a project's files."""

import io
import json

from goldloop.formats.writers import WRITERS
from tests.support import texts


def fetch(project, format="jsonl", release=None, api=None, notes=None, **query):
    path = project.path(f"/releases/{release}/export" if release else "/export")
    headers = (api or project.admin).download(path, target := io.BytesIO(), format=format, **query)
    if notes is not None:
        notes += json.loads(headers["Goldloop-Notes"])
    return target.getvalue()


def rows(project, **query):
    return {row["id"]: row for row in map(json.loads, fetch(project, **query).splitlines())}


def formats_of(task="single"):
    return [name for name, writer in WRITERS.items() if task in writer.tasks]


def with_test(site, **settings):
    """Twelve labelled items, and three in Test whose texts say SECRET."""
    project = site.project(0, **settings)
    maker = texts.MAKERS[settings.get("task", "single")]
    project.add(maker(12), labels=True)
    secret = [each | {"text": f"{each['text']} SECRET"} for each in maker(3, 1, "s")]
    project.add(secret, labels=True, split="test", gold=True)
    return project
