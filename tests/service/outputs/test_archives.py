import io
import zipfile

import pytest

from goldloop.errors import Refusal
from tests.conftest import open_site
from tests.service.labelling.test_slots import CLASSES
from tests.support import texts
from tests.support.site import Workplace

READS = (
    "/progress",
    "/analysis?split=diag",
    "/team",
    "/reviews",
    "/labels",
    "/boundaries",
    "/rounds",
)


@pytest.fixture
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    yield from open_site(folder, f"sqlite:///{folder}/goldloop.db", private_webhooks=True)


def pack(project):
    assert project.finished(project.admin.post(project.path("/archive"))["job"])["error"] is None
    project.admin.download(project.path("/archive"), archive := io.BytesIO())
    return archive.getvalue()


def unpack(site, archive, **form):
    job = (api := site.admin()).call("POST", "/archives", data=form, files={"file": archive})["job"]
    site.run_jobs()
    return api.get(f"/jobs/{job['id']}")


def figures(project):
    found = {rest: project.admin.http.get(project.path(rest)).json() for rest in READS}
    found["/progress"] = {
        key: found["/progress"][key] for key in ("curve", "spent", "counts", "annotators")
    }
    for each in found["/team"]["sources"]:
        del each["id"]
    del found["/labels"]["next"]
    return found


@pytest.fixture
def worked(other):
    """A project with a past, whose ids do not start from 1."""
    other.project(7, name="earlier").round(3)
    project = other.project(120, classes=CLASSES, test_size=20, budget=500)
    project.add(texts.rows(30, 1, "d"), labels=True, split="diag", gold=True)
    project.round(30)
    project.mislabel(project.person("careless"), 8)
    for key in project.label(api := project.person("careful"), 20)[:6]:
        project.gold(key)
    for key, row in project.export().items():
        if row["split"] == "test":
            project.gold(key)
    project.round(10)
    project.take(api, 3)
    project.admin.post(project.path("/releases"), name="v1")
    other.run_jobs()
    return project


def test_a_project_moves_whole_and_work_goes_on(worked, site):
    busy = site.project(40, name="busy")
    busy.round(5)
    busy.label(busy.person("careless"), 2)
    job = unpack(site, pack(worked))
    assert "not members yet: careless." in job["result"]["summary"]
    moved = Workplace(site, site.admin(), "p", worked.truth, "label")
    assert moved.export() == worked.export()
    assert [each["name"] for each in moved.get("/members")["members"]] == ["careful"]
    moved.admin.post(moved.path("/members"), name="careless", role="annotator")
    for path, found in figures(moved).items():
        assert found == figures(worked)[path]
    assert moved.get("/items", q="rain")["total"] == worked.get("/items", q="rain")["total"] > 0

    for rest in ("/releases/v1/export", "/releases/v1/model"):
        before, after = (each.admin.http.get(each.path(rest)) for each in (worked, moved))
        assert (after.status_code, after.content) == (200, before.content)

    # Earlier rounds are fitted again from their files, to be scored on new items.
    for project in (worked, moved):
        project.add(texts.rows(30, 2, "x"), labels=True, split="test", gold=True)
    assert moved.get("/progress")["curve"] == worked.get("/progress")["curve"] != []
    moved.let_leases_run_out()
    moved.round(5)
    assert len(moved.label(moved.person("new"), 8)) == 8
    moved.check_books()
    assert busy.add(texts.rows(3, 3, "more"))["error"] is None
    assert len(busy.export()) == 43


def test_an_archive_has_no_credentials_and_taking_it_is_recorded(worked):
    hook = worked.admin.post(worked.path("/webhooks"), url="http://127.0.0.1/hook-path")
    with worked.site.store.read() as session:
        digests = session.connection().exec_driver_sql("SELECT digest FROM tokens").scalars().all()
    before = len(worked.get("/progress")["seal"]["disclosures"])
    with zipfile.ZipFile(io.BytesIO(pack(worked))) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"careful" in content
    assert not [
        it for it in (*digests, hook["secret"], "hook-path", "earlier") if it.encode() in content
    ]
    assert len(worked.get("/progress")["seal"]["disclosures"]) == before + 1


def rewritten(archive, change):
    with (
        zipfile.ZipFile(io.BytesIO(archive)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name, data in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, data)
    return out.getvalue()


def test_a_bad_archive_leaves_nothing_and_can_be_sent_again(worked, other):
    archive = pack(worked)
    with pytest.raises(Refusal, match="not a project's archive"):
        unpack(other, b"text")
    with pytest.raises(Refusal, match="already exists"):
        unpack(other, archive)
    with pytest.raises(Refusal, match="needs an admin"):
        worked.person("e", "engineer").call("POST", "/archives", files={"file": archive})
    escaping = rewritten(archive, lambda files: files | {"files/../../x": b"x"})
    assert "outside" in unpack(other, escaping, name="copy")["error"]
    copy = Workplace(other, other.admin(), "copy", {}, "label")
    assert (copy.export(), copy.get("/rounds")["rounds"]) == ({}, [])
    assert unpack(other, archive, name="copy")["error"] is None
    assert copy.export() == worked.export()


def test_an_archive_is_downloaded_under_its_name_and_never_cached(sqlite_site):
    project = sqlite_site.project(9)
    project.finished(project.admin.post(project.path("/archive"))["job"])
    headers = project.admin.download(project.path("/archive"), io.BytesIO())
    assert "filename=p.goldloop.zip;" in headers["Content-Disposition"]
    assert headers["Cache-Control"] == "no-store"
