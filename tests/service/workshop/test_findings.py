import json

import pytest
from click.testing import CliRunner

from goldloop.cli import checks as commands
from goldloop.errors import Refusal
from goldloop.workshop import bulk, checkups
from goldloop_workers.jobs.checks import noting
from tests.support import texts

ROWS = texts.rows(60)


def copy(number, key, **changes):
    return ROWS[number] | {"id": key} | changes


def checked(site, *extra, **settings):
    project = site.project(0, **settings)
    project.add([*ROWS, *extra], labels=True)
    return project


def found(project, kind, state="open"):
    return project.get("/findings", kind=kind, state=state)["findings"]


def blame(finding):
    return {row["item"]["id"]: row["blamed"] for row in finding["items"]}


def act(project, verb, **body):
    return project.admin.post(project.path(f"/findings/{verb}"), **body)


def check_again(project):
    job = project.finished(project.admin.post(project.path("/checks"))["job"])
    assert job["state"] == "done", job["error"]


def excluded(project):
    return {row["item"]["id"] for row in project.get("/labels", tier="excluded")["labels"]}


def test_an_import_is_checked_and_the_labelled_copy_stays(site):
    project = site.project(0)
    project.add([copy(0, "bare")])
    project.add([*ROWS, copy(0, "again")], labels=True)
    [finding] = found(project, "duplicate")
    assert blame(finding) == {"t0": False, "bare": True, "again": True}
    assert act(project, "fix", ids=[finding["id"]])["changed"] == 2
    assert excluded(project) == {"bare", "again"}
    assert not found(project, "duplicate")
    assert len(found(project, "duplicate", "fixed")) == 1
    check_again(project)
    assert not found(project, "duplicate", "fixed")


def test_the_last_copy_is_never_excluded(site):
    project = checked(site, copy(0, "a"))
    project.admin.post(project.path("/actions"), action="exclude", items=["t0"])
    assert not found(project, "duplicate")
    assert act(project, "fix", kind="duplicate")["changed"] == 0


def test_all_of_a_kind_are_fixed_in_chunks_through_a_job(site, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK", 2)
    monkeypatch.setattr(noting, "CHUNK", 8)
    project = checked(site, *(copy(number, f"c{number}") for number in range(5)))
    project.finished(act(project, "fix", kind="duplicate")["job"])
    assert excluded(project) == {f"c{number}" for number in range(5)}


def test_a_dismissal_outlasts_the_next_check_until_the_finding_grows(site):
    project = checked(site, copy(0, "a"), copy(1, "b"))
    first, second = found(project, "duplicate")
    assert act(project, "dismiss", ids=[first["id"]]) == {"changed": 1}
    check_again(project)
    assert found(project, "duplicate") == [second]
    assert found(project, "duplicate", "dismissed") == [first]
    project.add([copy(0, "c"), copy(1, "d")], labels=True)
    assert [each["size"] for each in found(project, "duplicate")] == [3, 3]
    assert act(project, "dismiss", kind="duplicate") == {"changed": 2}
    assert act(project, "dismiss", kind="duplicate", dismissed=False) == {"changed": 3}


def test_a_conflict_sends_its_minority_to_review_once(site):
    project = checked(site, copy(0, "same"), copy(0, "other", label="sport"))
    assert blame(found(project, "conflict")[0]) == {"t0": False, "same": False, "other": True}
    assert blame(found(project, "duplicate")[0]) == {"t0": False, "same": True, "other": False}
    assert act(project, "fix", kind="conflict")["changed"] == 1
    assert act(project, "fix", kind="conflict")["changed"] == 0
    project.gold("other", label="sport")
    check_again(project)
    assert not found(project, "conflict")


def test_a_label_that_a_reviewer_has_confirmed_is_not_doubted_again(sqlite_site):
    wrong = [row | {"label": texts.wrong(row["label"])} for row in texts.rows(2, 1, "w")]
    project = checked(sqlite_site, *wrong)
    suggested = {each["items"][0]["item"]["id"]: each for each in found(project, "label_error")}
    assert (suggested["w0"]["suggested"], suggested["w1"]["suggested"]) == ("weather", "cooking")
    project.gold("w0")
    act(project, "fix", ids=[suggested["w1"]["id"]], action="exclude")
    assert excluded(project) == {"w1"}
    for _ in range(2):
        assert not any({"w0", "w1"} & set(blame(each)) for each in found(project, "label_error"))
        check_again(project)


def test_the_likeliest_errors_are_reviewed_first(sqlite_site):
    wrong = [row | {"label": texts.wrong(row["label"])} for row in texts.rows(6, 1, "w")]
    project = checked(sqlite_site, *wrong)
    listed = [each["items"][0]["item"]["id"] for each in found(project, "label_error")]
    act(project, "fix", kind="label_error")
    cases = project.get("/reviews", lane="flag")["cases"]
    assert [each["item"]["id"] for each in cases] == listed != sorted(listed)


def test_a_leak_names_no_sealed_item(site):
    project = checked(site)
    project.add([copy(3, "secret"), copy(3, "secret twin")], labels=True, split="test")
    project.add([copy(4, "open")], labels=True, split="diag")
    leaks = sorted(map(blame, found(project, "leak")), key=len)
    assert leaks == [{"t3": True}, {"t4": True, "open": False}]
    for kind in project.get("/findings")["counts"]:
        assert "secret" not in json.dumps(found(project, kind))
    act(project, "fix", kind="leak")
    assert excluded(project) == {"t3", "t4"}


def test_a_minimal_pair_is_no_near_duplicate(sqlite_site):
    project = checked(
        sqlite_site, *(copy(n, f"c{n}", text=ROWS[n]["text"].upper()) for n in (0, 1))
    )
    project.admin.post(project.path("/actions"), action="pair", items=["t0", "c0"])
    check_again(project)
    assert list(map(blame, found(project, "near_duplicate"))) == [{"t1": False, "c1": True}]


def test_a_seed_is_a_copy_of_strangers_but_not_of_its_own_family(sqlite_site):
    project, text = checked(sqlite_site), ROWS[0]["text"]
    project.add([{"id": f"p{n}", "text": text + "!" * n, "seed_id": "t0"} for n in (1, 2)])
    project.gold("p1", label="sport")
    check_again(project)
    assert not found(project, "near_duplicate") + found(project, "conflict")
    project.add([copy(0, "same")], labels=True)
    assert found(project, "duplicate") and not found(project, "near_duplicate")
    act(project, "fix", kind="duplicate")
    project.add([copy(0, "stranger", text=text.upper())], labels=True)
    [finding] = found(project, "near_duplicate")
    assert (blame(finding), finding["message"][:7]) == ({"t0": False, "stranger": True}, "2 items")
    assert not found(project, "conflict")


def test_a_merge_clears_the_findings_that_it_settles(sqlite_site):
    project = checked(sqlite_site, copy(0, "other", label="sport"))
    project.finished(project.admin.post(project.path("/learnability"))["job"])
    assert found(project, "conflict") and found(project, "contradiction")
    merge = {"classes": ["sport"], "into": "weather"}
    project.admin.post(project.path("/classes/changes"), merge=merge)
    sqlite_site.run_jobs()
    assert not found(project, "conflict") + found(project, "contradiction")
    assert blame(found(project, "duplicate")[0]) == {"t0": False, "other": True}


def test_a_large_project_is_checked_unasked_only_once_it_has_grown(sqlite_site, monkeypatch):
    monkeypatch.setattr(checkups, "ALWAYS_CHECKED", 10)
    project = checked(sqlite_site)
    project.add([copy(0, "a")])
    assert (project.get("/findings")["unchecked"], found(project, "duplicate")) == (1, [])
    check_again(project)
    assert len(found(project, "duplicate")) == 1
    project.add(texts.rows(7, 1, "more"))
    assert project.get("/findings")["unchecked"] == 0
    project.add([copy(5, "held out")], split="test")
    assert len(found(project, "leak")) == 1


def test_the_checks_do_without_an_encoder_that_cannot_be_loaded(sqlite_site, monkeypatch):
    from goldloop_workers.learning.encoders import hub, sentences

    def unavailable(name):
        raise hub.EncoderUnavailable("There is no network.")

    monkeypatch.setattr(sentences, "load_encoder", unavailable)
    project = checked(sqlite_site, copy(0, "a"), encoders=None)
    assert project.get("/findings")["checked"]["encoders"] == []
    assert len(found(project, "duplicate")) == 1


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_other_tasks_have_conflicts_too(sqlite_site, task):
    project, rows = sqlite_site.project(0, task=task), texts.MAKERS[task](30)
    other = rows[1] | {"id": "other", project.field: texts.wrong(rows[1][project.field])}
    project.add([*rows, other], labels=True)
    assert blame(found(project, "conflict")[0]) == {"t1": True, "other": True}


def test_what_cannot_be_done_is_refused(sqlite_site):
    project = checked(sqlite_site, copy(0, "a"), copy(1, "b", label="sport"))
    other = sqlite_site.project(0, name="other")
    ids = [found(project, kind)[0]["id"] for kind in ("duplicate", "conflict")]
    for where, body, cause in [
        (project, {}, "either ids or a kind"),
        (project, {"ids": ids}, "different fixes"),
        (project, {"kind": "imbalance"}, "No item is to blame"),
        (other, {"ids": ids}, "no finding"),
    ]:
        with pytest.raises(Refusal, match=cause):
            act(where, "fix", **body)
    with pytest.raises(Refusal, match="no items"):
        check_again(other)
    with pytest.raises(Refusal) as refused:
        project.person("rae", "reviewer").get(project.path("/findings"))
    assert refused.value.status == 403


def test_the_commands_list_fix_and_dismiss(sqlite_site):
    project = checked(sqlite_site, copy(0, "a"), copy(1, "b"))
    project.finished(project.admin.post(project.path("/learnability"))["job"])

    def run(command, *arguments):
        runner = CliRunner(env={"GOLDLOOP_HOME": str(sqlite_site.folder)})
        return runner.invoke(command, ["p", *map(str, arguments)]).output

    assert "* a [weather]" in run(commands.findings, "--kind", "duplicate")
    assert "findings or a --kind" in run(commands.findings, "--fix")
    run(commands.findings, found(project, "duplicate")[0]["id"], "--dismiss")
    assert run(commands.findings, "--kind", "duplicate", "--fix") == "Excluded 1 item.\n"
    assert excluded(project) == {"b"}
    assert "typical: " in run(commands.difficulty, "--class", "sport")
    assert "fits its labels at every step" in run(commands.learnability, "--last")
