import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from goldloop.cli import main
from tests.support import texts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOLDLOOP_HOME", str(tmp_path))


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def run(*options):
    return CliRunner().invoke(main, ["check", *options], catch_exceptions=False)


def found(*options):
    result = run(*options, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def items(report, kind):
    return [each["items"] for each in report["findings"] if each["kind"] == kind]


def test_findings_name_the_files_ids_and_own_embeddings_are_enough():
    rows = [row | {"embedding": np.eye(3)[n % 3].tolist()} for n, row in enumerate(texts.rows(90))]
    right = rows[5]["label"]
    rows[5]["label"] = texts.wrong(right)
    rows += [rows[0] | {"id": "copy"}, rows[1] | {"id": "loud", "text": rows[1]["text"].upper()}]
    test = write("test.jsonl", [{"id": "held", "text": rows[2]["text"]}])
    report = found(write("pool.jsonl", rows), "--test", test)
    assert report["encoders"] == ["own"]
    assert items(report, "duplicate") == [["t0", "copy"]]
    assert ["t1", "loud"] in items(report, "near_duplicate")
    assert items(report, "leak") == [["t2", "held"]]
    error = next(each for each in report["findings"] if each["kind"] == "label_error")
    assert (error["items"], error["suggested"]) == (["t5"], right)


def test_bad_rows_are_findings_and_the_rest_is_checked():
    lines = ["a,hello there,hi,1", "b,,hi,2", "c,good night,bye,hard", "a,hello there,Hi,1"]
    Path("pool.csv").write_text("\n".join(["id,text,label,grade", *lines, "e,morning,hi,"]))
    report = found("pool.csv", "--no-encoder")
    assert sorted(items(report, "schema")) == [["a"], ["a", "a"], ["b"], ["c"]]
    assert items(report, "duplicate") == [["a", "a"]]


def test_a_bad_span_is_a_finding_and_the_test_file_needs_no_labels():
    rows = texts.with_spans(20)
    rows[3]["spans"] = [{"start": 0, "end": 999, "label": "X"}]
    test = write("test.jsonl", [{"text": rows[0]["text"]}])
    report = found(write("pool.jsonl", rows), "--test", test, "--no-encoder")
    assert (report["task"], items(report, "schema")) == ("spans", [["t3"]])
    assert items(report, "leak") == [["t0", "test.jsonl:1"]]


def test_a_recompressed_image_in_another_class_is_a_conflict():
    rng = np.random.default_rng(0)
    for number in range(12):
        Path(name := f"pool/{'cat' if number % 2 else 'dog'}").mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(rng.integers(256, size=(6, 6, 3), dtype=np.uint8)).resize((48, 48))
        image.save(f"{name}/{number}.png")
    image.resize((40, 40)).save("pool/dog/again.jpg", quality=70)
    report = found("pool", "--encoder", "pixels")
    assert [sorted(Path(id_).stem for id_ in ids) for ids in items(report, "conflict")] == [
        ["11", "again"]
    ]


def test_people_get_a_short_table():
    write("pool.jsonl", [{"text": f"number {row // 2}"} for row in range(14)])
    output = run("pool.jsonl", "--no-encoder").stdout
    assert "duplicate: 7 (the first 5" in output
    assert "pool.jsonl:1, pool.jsonl:2" in output


def test_a_file_with_no_good_row_is_refused_with_the_cause():
    result = run(write("pool.jsonl", [{"text": "hello", "split": "nowhere"}]))
    assert result.exit_code != 0
    assert "line 1" in result.stderr
