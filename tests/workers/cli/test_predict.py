"""`goldloop model` and `goldloop predict`, and the examples in docs/model.md."""

import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import get_scorer

from goldloop.cli import main
from goldloop.errors import Refusal
from goldloop_workers import load_model
from goldloop_workers.portable import bulk
from tests.conftest import open_site
from tests.support import live, texts
from tests.support.models import exported, taught

GUIDE = (Path(__file__).parents[3] / "docs/model.md").read_text(encoding="utf-8")
NEW = 'id,text,label\na,rain snow fog,sport\nb,"=soup, bread and onion",\nc,Zahlung abgelehnt,\n'


def block(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def documented(tmp_path_factory):
    """The folder in which the guide's commands have run."""
    home = tmp_path_factory.mktemp("home")
    with chdir(home):
        for site in open_site(home, f"sqlite:///{home}/goldloop.db"):
            taught(site, name="support")
        Path("new.csv").write_text(NEW)
        for line in block("sh").splitlines():
            live.command(live.environment(home), *shlex.split(line)[1:])
    return home


@pytest.fixture
def here(documented, tmp_path, monkeypatch):
    shutil.copytree(documented / "model", tmp_path / "model")
    (tmp_path / "new.csv").write_text(NEW)
    monkeypatch.chdir(tmp_path)


def test_the_guides_commands_and_python_agree(documented, here):
    exec(block("python"), names := {})
    assert names["labels"][0] == "weather"
    with (documented / "predicted.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(it["id"], it["label"]) for it in rows[:2]] == [("a", "weather"), ("b", "cooking")]
    assert (rows[1]["text"][:2], rows[2]["unfamiliar"]) == ("'=", "true")
    chances = [float(rows[2][f"p({name})"]) for name in names["model"].classes_]
    assert chances == pytest.approx(names["chances"][1], abs=1e-5)


def test_a_project_answers_as_its_folder_does_and_the_command_needs_no_torch(documented, here):
    script = (
        "import sys; from goldloop.cli import main; main(standalone_mode=False); "
        "assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "predict", "new.csv", "--project", "support"]
    done = subprocess.run(command, env=live.environment(documented), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == run("predict", "new.csv", "--model", "model").stdout


def test_rows_come_in_order_as_json_lines_or_one_value(here):
    Path("many.txt").write_text("".join(f"rain {number}\n" for number in range(300)))
    lines = run("predict", "many.txt", "--model", "model").stdout.splitlines()
    whole = json.loads(run("predict", "many.txt", "--model", "model", "--json").stdout)
    assert whole["predictions"] == list(map(json.loads, lines))
    assert [each["text"] for each in whole["predictions"]] == [f"rain {n}" for n in range(300)]


def test_a_late_bad_row_leaves_the_output_as_it_was(here):
    Path("bad.jsonl").write_text('{"text": "rain"}\n' * 300 + '{"text": ""}\n')
    Path("out.csv").write_text("earlier")
    assert "301" in run("predict", "bad.jsonl", "--model", "model", "-o", "out.csv").stderr
    assert [each.read_text() for each in Path().glob("*out.csv*")] == ["earlier"]


def test_terminating_it_leaves_no_draft(here, monkeypatch):
    monkeypatch.setattr(bulk, "_rounded", lambda _: signal.raise_signal(signal.SIGTERM))
    assert run("predict", "new.csv", "--model", "model", "-o", "out.csv").exit_code
    assert not list(Path().glob("*out.csv*"))


def test_an_output_that_is_a_link_or_a_pipe_stays_one(here):
    Path("link.jsonl").symlink_to("real.jsonl")
    os.mkfifo("pipe.jsonl")
    with os.fdopen(os.open("pipe.jsonl", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for name in ("link.jsonl", "pipe.jsonl"):
            run("predict", "new.csv", "--model", "model", "-o", name)
        piped = pipe.read()
    assert Path("link.jsonl").is_symlink() and Path("pipe.jsonl").is_fifo()
    assert piped == Path("real.jsonl").read_bytes()
    assert run("predict", "new.csv", "--model", "model", "-o", "-").stdout_bytes == piped


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict new.csv", "either --model"),
        ("predict new.csv --model .", "not a model's folder"),
        ("predict new.csv --model model -o new.csv", "would replace"),
        ("predict new.csv --model model -o out.xlsx", ".csv or .jsonl"),
        ("predict new.csv --model model -o none/out.csv", "cannot be written"),
        ("model support -o model", "not empty"),
    ],
)
def test_a_mistake_is_named(here, line, cause):
    result = run(*line.split())
    assert result.exit_code
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("model.json", b'"format": 1', b'"format": 99', "format 99"),
        ("predictor.json", b"single.Predictor", b"single.Other", "no part of a Goldloop model"),
        ("weights.safetensors", b"dtype", b"", "cannot be read"),
    ],
)
def test_a_folder_that_is_damaged_or_newer_is_refused(here, file, old, new, cause):
    path = Path("model", file)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(Refusal, match=cause):
        load_model("model")


def test_scikit_learns_scorers_take_the_model(here):
    model, given = load_model("model"), pd.DataFrame(texts.rows(30, seed=3))
    assert model.card.classes != sorted(model.card.classes)
    for name in ("accuracy", "roc_auc_ovr"):
        assert get_scorer(name)(model, given["text"], given["label"]) > 0.9


def test_what_is_not_a_list_of_texts_is_refused(here):
    model = load_model("model")
    for given, cause in (("rain", "a list"), (["rain", None], "item 2"), (["a" * 10**6], "limit")):
        with pytest.raises(Refusal, match=cause):
            model.predict(given)
    assert len(model.predict(["", "\ud800\0"])) == 2


def test_spans_are_written_with_their_words(sqlite_site, here):
    folder = exported(taught(sqlite_site, task="spans")[0])
    Path("one.txt").write_text("the rain of that\n")
    [span] = json.loads(run("predict", "one.txt", "--model", str(folder)).stdout)["spans"]
    assert (span["start"], span["end"], span["text"], span["label"]) == (4, 8, "rain", "weather")
