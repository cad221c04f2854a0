"""What a command costs before it does any work, and what the client adds to a DataFrame.

python -m benchmarks.commands            the commands, with a server and without
python -m benchmarks.commands frames     1,000,000 rows to and from JSON Lines, with no server
"""

import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.support import live, texts

ROWS = 1_000


def report(title, run, repeats=5):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - began)
    print(f"{title:46} {statistics.median(seconds):6.2f} s", flush=True)


def commands(folder):
    env = live.environment(folder / "home")
    # An installed package has its bytecode.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    env["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    batches = itertools.count()

    def run(*arguments):
        return lambda: live.command(env, *arguments)

    def add():
        records = texts.rows(ROWS, prefix=f"{next(batches)}-")
        run("import", "more", texts.write(folder / "rows.jsonl", records, True))()

    def work(where, repeats):
        report(f"status, {where}", run("status", "p"), repeats)
        report(f"export of {ROWS:,} rows, {where}", run("export", "p"), repeats)
        report(f"import of {ROWS:,} rows, {where}", add, repeats)

    for name in ("p", "more"):
        run("project", "create", name, "--encoder", "none", "--no-auto-rounds")()
    run("import", "p", texts.write(folder / "p.jsonl", texts.rows(ROWS), True))()
    for code in ("pass", "import goldloop", "from goldloop import Client"):
        report(code, lambda code=code: subprocess.run([sys.executable, "-c", code], env=env))
    report("--help", run("--help"), 9)
    report("import --help", run("import", "--help"), 9)
    work("no server", 3)
    with live.serving(folder / "home"):
        # Until the server's workers have started.
        run("round", "p")()
        work("with a server", 5)


def data_frames(folder, count=1_000_000):
    import pandas as pd

    from goldloop.client import frames, rows

    some = pd.DataFrame(texts.rows(1_000))
    frame = pd.concat([some] * (count // 1_000), ignore_index=True)
    frame = frame.assign(id=frame.index.astype(str), split="train", tier="silver")
    path = folder / "rows.jsonl"

    def write(frame, id_column):
        with path.open("wb") as file:
            rows.write(frames.rows(frame, id_column), file)

    def read(function):
        with path.open("rb") as lines:
            assert len(function(lines)) == count

    report("add, with row numbers", lambda: write(frame.drop(columns="id"), None), 1)
    report("add, with ids", lambda: write(frame, "id"), 1)
    report("export", lambda: read(lambda it: frames.read_export(it, "label")), 1)
    report("labelled", lambda: read(lambda it: frames.with_labels(frame, "id", it, "label")), 1)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(["frames"]), required=False)
def main(part):
    with tempfile.TemporaryDirectory() as scratch:
        (data_frames if part else commands)(Path(scratch))


if __name__ == "__main__":
    main()
