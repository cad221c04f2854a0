import io
import zipfile

import pytest

from goldloop.errors import Refusal
from tests.support import texts
from tests.support.exports import fetch, formats_of, rows, with_test

pytestmark = pytest.mark.no_exploring


def release(project, name):
    job = project.finished(project.admin.post(project.path("/releases"), name=name)["job"])
    assert job["state"] == "done", job["error"]
    return job["result"]["summary"]


def compare(project, old, new=None):
    job = project.admin.post(project.path("/comparisons"), old=old, new=new)["job"]
    assert "SECRET" not in str(project.finished(job))
    return project.get(f"/comparisons/{job['id']}")


def model(project, name):
    project.admin.download(project.path(f"/releases/{name}/model"), target := io.BytesIO())
    return target.getvalue()


def rename(project, old, new):
    known = project.get("")["classes"]
    project.change(
        classes=[{"id": it["id"], "name": new if it["name"] == old else it["name"]} for it in known]
    )
    project.site.run_jobs()


def test_a_release_gives_the_same_bytes_whatever_happens_later(site):
    project = with_test(site)
    project.round(1)
    assert "15 items with 15 labels. It has the model of round" in release(project, "v1")
    assert fetch(project, release="v1", answers=True) == fetch(project, test=False, answers=True)

    def files():
        asked = [(name, test) for name in formats_of() for test in (False, True)]
        return [fetch(project, name, "v1", test=test) for name, test in asked], model(project, "v1")

    before, (listed,) = files(), project.get("/releases")["releases"]
    project.gold("t0", label="sport")
    project.add(texts.rows(3, 2, "u"), labels=True)
    project.admin.post(project.path("/actions"), action="exclude", items=["t1"])
    rename(project, "sport", "games")
    project.admin.post(project.path("/unseal"))
    project.round(1)
    assert files() == before
    assert project.get("/releases")["releases"] == [listed]
    assert listed["score"]["n"] == 3
    assert len(rows(project, release="v1")) == 12
    assert list(rows(project, release="v1", tier="gold", test=True)) == ["s0", "s1", "s2"]
    assert "| sport" in zipfile.ZipFile(io.BytesIO(before[1])).read("README.md").decode()


@pytest.mark.parametrize("task", texts.MAKERS)
def test_a_comparison_tells_what_changed_and_only_counts_test(sqlite_site, task):
    project = with_test(sqlite_site, task=task)
    project.add(texts.MAKERS[task](1, 3, "w"))
    release(project, "v1")
    for item in ("t1", "s1"):
        project.gold(item, **{project.field: texts.wrong(project.truth[item])})
    project.gold("t2")
    project.gold("w0")
    project.admin.post(project.path("/actions"), action="exclude", items=["t3"])
    project.add(texts.MAKERS[task](2, 2, "u"))
    rename(project, "sport", "games")
    found = compare(project, "v1")
    counts = {"added": 2, "labelled": 1, "unlabelled": 1, "changed": 2, "changed_in_test": 1}
    assert found.items() >= counts.items()
    assert [each["id"] for each in found["examples"]] == ["t1"]
    assert found["tiers"][0] == {"old": "silver", "new": "gold_verified", "items": 2}
    assert {"old": "silver", "new": "excluded", "items": 1} in found["tiers"]
    assert found["classes"] == ["sport is now called games."]
    assert "SECRET" not in str(found)

    release(project, "v2")
    assert compare(project, "v1", "v2") == found | {"new": found["new"] | {"name": "v2"}}
    assert compare(project, "v2", "v1")["removed"] == 2
    project.admin.post(project.path("/val"), share=0.5)
    (moved,) = compare(project, "v2")["splits"]
    assert (moved["old"], moved["new"]) == ("train", "val")


def test_a_name_is_used_once_and_only_engineers_see_releases(sqlite_site):
    project = sqlite_site.project(0, task="multilabel")
    with pytest.raises(Refusal, match="no items"):
        release(project, "v1")
    project.add(texts.with_labels(3))
    project.admin.post(project.path("/releases"), name="v1")
    for _ in range(2):
        with pytest.raises(Refusal, match="Pick another name"):
            release(project, "v1")
        sqlite_site.run_jobs()
    with pytest.raises(Refusal, match="has no model"):
        model(project, "v1")
    with pytest.raises(Refusal, match="no release called 'v2'"):
        compare(project, "v1", "v2")
    with pytest.raises(Refusal) as refused:
        fetch(project, release="v1", api=project.person("v", "viewer"))
    assert refused.value.status == 403
