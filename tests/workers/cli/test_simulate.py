import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from goldloop.cli import main
from goldloop_workers.learning import simulation
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.hub import EncoderUnavailable

WORDS = {
    "Billing": ["invoice", "charge", "refund", "price", "receipt", "payment", "discount"],
    "Delivery": ["parcel", "courier", "tracking", "shipped", "address", "delayed", "doorstep"],
    "Account": ["password", "login", "profile", "username", "locked", "email", "signup"],
}
SMALL = ("--batch", "6", "--rounds", "3", "--seeds", "2")


def make_rows(count, seed):
    rng = np.random.default_rng(seed)
    labels = [list(WORDS)[i % 3] for i in range(count)]
    return [{"text": " ".join(rng.choice(WORDS[label], 6)), "label": label} for label in labels]


POOL, TEST = make_rows(60, 0), make_rows(30, 1)


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def invoke(*options, pool="pool.jsonl", test="test.jsonl"):
    arguments = ["simulate", pool, "--test", test, *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def simulate(*options, **files):
    result = invoke("--json", *options, **files)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*options):
    result = invoke("--json", *options)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


class CountingEncoder:
    name, prefix = "letters", ""

    def __init__(self):
        self.revision, self.seen = "one", []

    def encode(self, texts):
        self.seen += texts
        return np.array([[t.count(c) for c in "acdeilnoprst"] for t in texts], np.float16)


@pytest.fixture(autouse=True)
def offline_folder(tmp_path, monkeypatch):
    def unavailable(name):
        raise EncoderUnavailable(f"{name} could not be downloaded.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOLDLOOP_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sentences, "load_encoder", unavailable)
    write("pool.jsonl", POOL)
    write("test.jsonl", TEST)


def test_json_has_a_row_a_round_averaged_over_seeds():
    found = simulate(*SMALL, "--strategy", "random")
    assert found["metric"] == "accuracy"
    assert [row["labels"] for row in found["curve"]] == [6, 12, 18]
    for row in found["curve"]:
        assert len(row["scores"]) == 2
        assert row["score"] == pytest.approx(np.mean(row["scores"]))
        assert "seconds" in row
    assert found["curve"][-1]["score"] > 0.9


def test_the_defaults_are_ten_rounds_of_forty_and_three_seeds():
    write("pool.jsonl", make_rows(400, 0))
    curve = simulate("--strategy", "random")["curve"]
    assert [row["labels"] for row in curve] == list(range(40, 401, 40))
    assert len(curve[0]["scores"]) == 3


def test_the_default_batch_grows_to_the_number_of_classes():
    write("pool.jsonl", POOL + [{"text": f"topic {i}", "label": f"t{i}"} for i in range(42)])
    assert simulate("--rounds", "1", "--seeds", "1")["curve"][0]["labels"] == 45


def test_several_strategies_are_compared_and_the_first_is_the_curve():
    found = simulate(*SMALL, "--strategy", "margin", "--strategy", "random", "--head", "logistic")
    assert list(found["strategies"]) == ["margin", "random"]
    assert found["curve"] == found["strategies"]["margin"]
    table = invoke(*SMALL, "--strategy", "margin", "--strategy", "random").stdout
    assert ["labels", "margin", "random"] in [line.split() for line in table.splitlines()]


def test_with_no_encoder_it_says_that_it_used_lexical_features():
    assert "lexical features alone" in invoke(*SMALL, "--json").stderr


def test_labels_that_were_never_asked_for_change_nothing(monkeypatch):
    picks, run_round = [], simulation.run_round

    def watched(*arguments, **options):
        outcome = run_round(*arguments, **options)
        picks.extend(outcome.picks.tolist())
        return outcome

    monkeypatch.setattr(simulation, "run_round", watched)
    simulate(*SMALL)
    asked = picks.copy()
    picks.clear()
    write(
        "pool.jsonl", [r if i in asked else r | {"label": "Delivery"} for i, r in enumerate(POOL)]
    )
    write("test.jsonl", make_rows(12, 5))
    simulate(*SMALL)
    assert picks == asked


def test_named_columns_are_read_and_spellings_of_a_class_are_joined():
    for name, rows in (("pool.csv", POOL), ("test.csv", TEST)):
        spell = [str.upper, str.lower]
        lines = [f"{r['text']};x;{spell[i % 2](r['label'])} " for i, r in enumerate(rows)]
        Path(name).write_text("\n".join(["one;two;three", *lines]))
    columns = ("--text-column", "one", "--label-column", "three")
    found = simulate(*SMALL, *columns, pool="pool.csv", test="test.csv")
    assert found["classes"] == 3
    assert found["curve"][-1]["score"] > 0.9


def test_own_embeddings_are_learned_from():
    rng = np.random.default_rng(0)
    for name, rows in (("pool.jsonl", POOL), ("test.jsonl", TEST)):
        vectors = np.eye(3, 8)[np.arange(len(rows)) % 3] + rng.normal(0, 0.05, (len(rows), 8))
        pairs = zip(rows, vectors.tolist(), strict=True)
        write(name, [row | {"text": "a picture", "embedding": vector} for row, vector in pairs])
    found = simulate(*SMALL)
    assert found["encoders"] == ["own"]
    assert found["curve"][-1]["score"] == 1


def test_one_file_with_splits_is_both_pool_and_test():
    write(
        "all.jsonl", [r | {"split": "train"} for r in POOL] + [r | {"split": "test"} for r in TEST]
    )
    found = simulate(*SMALL, pool="all.jsonl", test="all.jsonl")
    assert (found["pool_items"], found["test_items"]) == (60, 30)


def test_a_test_class_that_the_pool_lacks_counts_as_wrong():
    write("test.jsonl", TEST + [row | {"label": "Other"} for row in TEST])
    found = simulate(*SMALL)
    assert found["classes"] == 3
    assert 0.45 < found["curve"][-1]["score"] <= 0.5
    assert '30 of 60 test rows count as wrong, because the pool has no "Other".' in found["notes"]


def test_embeddings_are_made_again_only_for_a_new_revision_or_a_damaged_cache(monkeypatch):
    encoder = CountingEncoder()
    monkeypatch.setattr(sentences, "load_encoder", lambda name: encoder)

    def encodes_the_pool():
        encoder.seen = []
        assert simulate(*SMALL, "--rounds", "1", "--encoder", "letters")["encoders"] == ["letters"]
        return POOL[0]["text"] in encoder.seen

    assert encodes_the_pool()
    assert not encodes_the_pool()
    encoder.revision = "two"
    assert encodes_the_pool()
    for path in Path("home").rglob("*.safetensors"):
        path.write_bytes(b"cut short")
    assert encodes_the_pool()
    write("pool.jsonl", POOL[:-1])
    assert encodes_the_pool()


def test_the_chart_is_one_offline_file_in_which_text_stays_text():
    name = "<img src=x onerror=alert(1)>"
    write(f"{name}.jsonl", POOL)
    write("test.jsonl", [*TEST, {"text": "odd", "label": name}])
    simulate(*SMALL, "--html", "chart.html", pool=f"{name}.jsonl")
    page = Path("chart.html").read_text(encoding="utf-8")
    assert name not in page
    assert page.count("&lt;img src=x onerror=alert(1)&gt;") == 3
    assert "Plotly.newPlot" in page
    assert "<script src" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "the pool has 60. Try --batch 6 --rounds 10"),
        (("--strategy", "best"), "'best' is not among the installed strategies: default, badge"),
        (("--head", "best"), "'best' is not among the installed heads"),
        ((*SMALL, "--encoder", "gone"), "gone could not be downloaded"),
        (("--encoder", "x", "--no-encoder"), "contradict"),
        (("--html", "nowhere/chart.html"), "no folder nowhere"),
        (("--html", "pool.jsonl"), "would overwrite pool.jsonl"),
    ],
)
def test_bad_options_are_refused(options, message):
    assert message in refusal(*options)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("pool.jsonl", [*POOL, {"text": "new"}], "pool.jsonl, line 61: This row has no label"),
        ("test.jsonl", [{"text": "new"}], "test.jsonl: No row has a label"),
        ("pool.jsonl", POOL[::3], "at least two classes"),
        ("test.jsonl", [{"text": "new", "label": "7"}], "shares no class"),
        ("test.jsonl", [TEST[0] | {"embedding": [1, 2]}], "0 numbers in pool.jsonl and 2 in"),
    ],
)
def test_bad_files_are_refused(name, rows, message):
    write(name, rows)
    assert message in refusal(*SMALL)


def test_the_command_loads_nothing_heavy_until_it_runs():
    code = "import sys, goldloop_workers.cli.simulate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "plotly", "rich", "sklearn", "torch"} & set(loaded)
