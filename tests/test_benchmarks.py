from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from click.testing import CliRunner

from benchmarks import curves, multilabel, saving

ROOT = Path(__file__).parents[1]


def test_every_benchmark_starts_without_its_peer():
    scripts = [
        path.stem
        for path in (ROOT / "benchmarks").glob("*.py")
        if "__main__" in path.read_text(encoding="utf-8")
    ]
    assert len(scripts) > 20
    for name in scripts:
        main = import_module(f"benchmarks.{name}").main
        assert CliRunner().invoke(main, ["--help"]).exit_code == 0, name


def test_every_ablation_names_a_part_that_exists():
    for patches in (*(each.patches for each in saving.ABLATIONS), *multilabel.ABLATIONS.values()):
        with curves.patched(patches):
            for name, value in patches.items():
                assert resolve_name(f"goldloop_workers.learning.{name}") is value
