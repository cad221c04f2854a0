import pytest

from goldloop.errors import Refusal
from goldloop.scheme.class_writing import CODE_LETTERS
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"name": "a/b"}, "name: is part of an address"),
        ({"name": "a\0"}, "name: must be one line"),
        ({"task": "poetry"}, "'poetry' is not a task"),
        ({"classes": ["Billing", "billing "]}, "'Billing' and 'billing' are the same class"),
        ({"budget": -1}, "budget: Input should be greater than or equal to 0"),
        ({"budgte": 5}, "budgte: Extra inputs are not permitted"),
        ({"strategy": "os.system"}, "not among the installed strategies"),
        ({"encoders": ["/etc"]}, "GOLDLOOP_ENCODERS"),
        ({"name": "taken"}, "already exists"),
    ],
)
def test_a_bad_project_is_refused_with_its_cause(sqlite_site, body, cause):
    api = sqlite_site.project(0, name="taken").admin
    with pytest.raises(Refusal, match=cause):
        api.post("/projects", **{"name": "new"} | body)
    assert len(api.get("/projects")["projects"]) == 1


def test_codes_are_unique_safe_under_an_ime_and_never_change(sqlite_site):
    names = ["top_up_failed", "請求", *(f"card {number}" for number in range(400))]
    project = sqlite_site.project(0, classes=names)
    codes = {each["name"]: each["code"] for each in project.get("/guide")["classes"]}
    assert codes["top_up_failed"] == "tf"
    assert len(set(codes.values())) == len(names)
    assert set("".join(codes.values())) <= set(CODE_LETTERS)
    changed = project.change(classes=["tea fund", *reversed(names)])["classes"]
    assert {each["name"]: each["code"] for each in changed[1:]} == codes


def test_a_renamed_or_added_class_keeps_every_answer(site):
    project = site.project(0)
    project.add(texts.rows(6), labels=True)
    weather, *rest = ({"id": c["id"], "name": c["name"]} for c in project.get("/guide")["classes"])
    project.change(classes=[weather | {"name": "climate"}, *rest, "music"])
    assert project.export()["t0"]["label"] == "climate"
    project.gold("t1", label="music")
    assert project.round(0)["state"] == "done"
    with pytest.raises(Refusal, match="'music' can be renamed but not removed"):
        project.change(classes=["climate", *rest])


def test_a_change_leaves_other_settings_as_they_are(sqlite_site):
    project = sqlite_site.project(0, budget=12.5, guidelines="Be kind.")
    before = project.get("")
    assert project.change(test_share=0.25) == before | {"test_share": 0.25}
    assert project.change(budget=None)["budget"] is None
