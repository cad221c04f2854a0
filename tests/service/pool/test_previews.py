import json

import pytest

from goldloop.errors import Refusal

pytestmark = pytest.mark.no_exploring


def preview(api, data, name="a.csv", path="/preview", **form):
    return api.call("POST", path, data=form, files={"file": (name, data)})


def test_a_preview_has_the_guesses_and_the_rows_as_they_would_be_stored(sqlite_site):
    project = sqlite_site.project(0)
    data = b"uid;Body;Category;shop\n007;It rains.;SPORT;x\n008;It snows.;golf;y\n"
    found = preview(project.admin, data, path=project.path("/preview"), group_column="shop")
    assert found["columns"] == {"text": "Body", "label": "Category", "id": "uid", "split": None}
    assert (found["classes"], found["new_classes"]) == (["SPORT", "golf"], ["golf"])
    assert [(row["id"], row["text"], row["group"]) for row in found["rows"]] == [
        ("007", "It rains.", "x"),
        ("008", "It snows.", "y"),
    ]
    assert sqlite_site.store.files.inside("projects") == []
    assert project.get("/jobs")["jobs"] == []
    with pytest.raises(Refusal):
        preview(project.person("ana"), data)


def test_a_column_in_doubt_comes_with_the_option_and_its_choices(sqlite_site):
    api, data = sqlite_site.admin(), b'message,comment,labels\nrain all day,soup again,"[""a""]"\n'
    found = preview(api, data)
    assert (found["choose"], found["headings"]) == ("text_column", ["message", "comment", "labels"])
    found = preview(api, data, text_column="comment")
    assert (found["problem"], found["task"]) == (None, "multilabel")


def test_the_questions_of_a_label_studio_export_are_the_choices_for_its_label(sqlite_site):
    result = [{"from_name": it, "type": "choices", "value": {"choices": [it]}} for it in "ab"]
    data = json.dumps([{"data": {"text": "Hi"}, "annotations": [{"result": result}]}]).encode()
    found = preview(api := sqlite_site.admin(), data, "a.json")
    assert (found["choose"], found["questions"]) == ("label_column", ["a", "b"])
    found = preview(api, data, "a.json", label_column="b")
    assert (found["classes"], found["columns"]["label"]) == (["b"], "answers")


ROWS = [{"text": f"Café\n東京 {number}", "label": "a"} for number in range(40)]
TABLE = "text,label\n" + "".join(f'"{row["text"]}",a\n' for row in ROWS)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", TABLE.encode()),
        ("a.csv", TABLE.encode("utf-16")),
        ("a.json", json.dumps(ROWS, ensure_ascii=False).encode()),
        ("a.json", json.dumps(ROWS, indent=1).encode()),
        ("a.jsonl", "\n".join(map(json.dumps, ROWS)).encode()),
    ],
    ids=["csv", "utf-16", "one line", "indented", "lines"],
)
def test_the_start_of_a_file_may_be_cut_anywhere(sqlite_site, name, data):
    api = sqlite_site.admin()
    for end in range(len(data) - 90, len(data) - 45, 2):
        found = preview(api, data[:end], name, cut=True)
        assert (found["problem"], found["rows"][1]["text"]) == (None, ROWS[1]["text"])
