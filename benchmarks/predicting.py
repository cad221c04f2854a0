"""How long a warm prediction takes through HTTP, with the default encoders.

python -m benchmarks.predicting POOL TEST HOME

The first run builds a project in the folder HOME, and later runs use it again.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from benchmarks.live import percentiles, row, timed
from benchmarks.shared import lines, opened
from tests.support import live

POOL, LABELS, REQUESTS = 3_000, 500, 300


@contextmanager
def built(home, pool):
    """A site whose project `p` has this pool, and has learned from its first labels."""
    with opened(home) as site:
        if not site.admin().get("/projects")["projects"]:
            classes = sorted({each["label"] for each in pool})
            project = site.project(0, classes=classes, encoders=None)
            rows = pool[:LABELS] + [each | {"label": None} for each in pool[LABELS:]]
            assert project.add(rows, labels=True)["error"] is None
            project.round(0)
        yield site


@click.command(help=__doc__)
@click.argument("pool", type=Path)
@click.argument("test", type=Path)
@click.argument("home", type=Path, required=False)
def main(pool, test, home):
    texts = [each["text"] for each in lines(test)]
    with tempfile.TemporaryDirectory() as scratch:
        home = (home or Path(scratch)).resolve()
        with built(home, lines(pool)[:POOL]), live.serving(home) as server:
            measure(server.api(), texts)


def measure(api, texts):
    def each_of(route, some):
        return [timed(partial(api.post, f"/projects/p/{route}", text=text)) for text in some]

    print("| measure | result |\n| --- | --- |")
    row("model", api.get("/projects/p/rounds")["rounds"][0]["model"]["summary"])
    row("first prediction", f"{each_of('predict', texts[:1])[0]:.1f} s")
    row("one text, warm", percentiles(each_of("predict", texts[:REQUESTS])))
    row("one text to the stream", percentiles(each_of("stream", texts[REQUESTS : 2 * REQUESTS])))
    seconds = timed(partial(api.post, "/projects/p/predict", items=texts[:1000]))
    row("1,000 texts at once", f"{len(texts[:1000]) / seconds:,.0f} texts/s")
    with ThreadPoolExecutor(20) as callers:
        busy = [callers.submit(each_of, "predict", texts[:20]) for _ in range(20)]
        others = []
        while not all(each.done() for each in busy):
            others.append(timed(partial(api.get, "/projects/p/guide")))
    row("another request, beside 20 callers", percentiles(others))


if __name__ == "__main__":
    main()
