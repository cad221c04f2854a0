import json

import pandas as pd
import pytest

ROWS = [{"text": "Hi", "label": "a"}, {"text": "Ho", "label": "b"}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"version": 1, "data": ROWS}, indent=2),
        json.dumps({"text": ["Hi", "Ho"], "label": ["a", "b"]}),
        *(pd.DataFrame(ROWS).to_json(orient=each) for each in ("columns", "split", "index")),
    ],
)
def test_rows_are_found_however_json_holds_them(read, content):
    assert [(row.text, *row.labels) for row in read(content, "a.json")] == [
        ("Hi", "a"),
        ("Ho", "b"),
    ]


def test_bare_strings_are_texts(items):
    assert items('["Hi", "Ho"]', "a.json") == [(None, "Hi"), (None, "Ho")]


def test_one_row_with_a_list_of_objects_is_one_row(items):
    spans = [{"start": 0, "end": 2, "label": "X"}]
    assert items(json.dumps({"text": "Hi", "spans": spans}), "a.json") == [(None, "Hi", spans)]
