import json

import pytest
from click.testing import CliRunner

from goldloop.cli import main
from goldloop.errors import Refusal
from goldloop.scheme import taxonomy_yaml
from goldloop.scheme.classes import Scheme
from tests.support import texts

pytestmark = pytest.mark.no_exploring

AWKWARD = ["no", "null", "007", "1e3", "~", "2024-01-01", "a: b", "*x", "請求", "<<"]
BOMB = "a: &a [x, x]\n" + "".join(
    f"{'a' * n}a: &{'a' * n}a [*{'a' * n}, *{'a' * n}]\n" for n in range(1, 40)
)


def apply(project, text):
    return project.admin.post(project.path("/classes/changes"), yaml={"text": text})


def test_names_stay_as_typed():
    text = (
        "none_class: null\nclasses:\n- no\n- name: null\n- 007\n- {name: 1e3, examples: [0x1F, on]}"
    )
    read = taxonomy_yaml.read(text, Scheme("single", []))
    assert [each.name for each in read.classes] == AWKWARD[:4]
    assert (read.none_class, read.classes[3].examples) == ("null", ["0x1F", "on"])


def test_a_download_changes_nothing_here_and_copies_the_classes_elsewhere(sqlite_site):
    last = {"name": "z", "parent": "no", "definition": "One.\nTwo.", "examples": ["1.0"]}
    classes = [*AWKWARD, last | {"slots": ["negated"], "threshold": 0.25}]
    project = sqlite_site.project(0, task="multilabel", classes=classes, none_class="null")
    text = project.admin.http.get(project.path("/classes/yaml")).text
    assert apply(project, text)["changes"] == []
    copy = sqlite_site.project(0, "copy", task="multilabel", classes=[])
    with pytest.raises(Refusal, match="made to version 2"):
        apply(copy, text)
    apply(copy, text.replace("version: 2\n", ""))
    assert copy.admin.http.get(copy.path("/classes/yaml")).text == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Line 1: the file is empty"),
        ("- a", "Line 1: expected keys"),
        ("classes:\n- a\n- [b\n", "Line 4: this is not YAML.*line 3"),
        ("classes:\n- a\n- A", "Line 3: 'a' and 'A' are the same class"),
        ("classes:\n- name: a\n  name: b", "Line 3: name is given twice"),
        ("classes:\n- name: a\n  threshold: 2", "Line 3: threshold"),
        ("classes:\n- name: a\n  was: b", "Line 3: 'b' is not one of"),
        ("classes:\n- name: a\n  examples: b", "Line 3: expected a list"),
        ("classes:\n- a\n- \0", "Line 3: YAML cannot hold"),
        ('classes:\n- "\\ud800"', "Line 2"),
        ("classes: [a]\nnone_class: b", "Line 2: the None class"),
        ("classes:\n- !!python/name:os.getcwd ''", "Line 2: tags"),
        pytest.param(BOMB, "Line 2: aliases", id="bomb"),
        pytest.param("[" * 100_000, "Line 1: .*nest", id="deep"),
    ],
)
def test_a_fault_names_its_line(text, cause):
    with pytest.raises(Refusal, match=cause):
        taxonomy_yaml.read(text, Scheme("single", []))


def test_commands_preview_unless_told_to_apply(sqlite_site, monkeypatch):
    project = sqlite_site.project(0)
    project.add(texts.rows(6), labels=True)
    monkeypatch.setenv("GOLDLOOP_HOME", str(sqlite_site.folder))

    def run(*words, **more):
        result = CliRunner().invoke(main, ["classes", words[0], "p", *words[1:]], **more)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "2 items go back to review" in run("split", "sport", "golf=With clubs", "chess")
    assert (
        json.loads(run("narrow", "sport", "Golf", "--yes", "--dry-run", "--json"))["applied"]
        is None
    )
    assert "Merged “sport” into “cooking”" in run("merge", "sport", "--into", "cooking")
    run("add", "music=Songs", "--slot", "negated", "--yes")
    edited = run("export").replace("name: sport", "name: games\n  was: sport")
    assert "version 4" in run("apply", "-", "--yes", input=edited)
    assert project.export()["t2"]["label"] == "games"
    assert "Songs" in run("show")
    assert len(json.loads(run("history", "--json"))["versions"]) == 3
