"""A pytest plugin that shares the tests out among processes, as `scripts/test` runs them."""

import gc
import os

import pytest

# Threads would only take the cores from each other. Processes that tests start inherit this.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
# Most of what the imports make lasts to the end, so it is not worth searching for garbage.
gc.disable()

MOST_PROCESSES = 6
# These take longest, and should not be left to one process at the end.
FIRST = ("tests/browser/", "tests/loop/", "tests/service/web/test_api_fuzzing.py", "tests/workers/")


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since some tests mostly wait."""
    return min(os.cpu_count() + 1, MOST_PROCESSES)


def pytest_configure(config):
    # Goldloop's workers give way to other programs. At the lowest priority, all are equal.
    if hasattr(config, "workerinput"):
        os.nice(19)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One process has the server and the browser. Each other file's tests stay together."""
    if hasattr(config, "workerinput"):
        for item in items:
            live = {"server", "chromium"} & set(item.fixturenames)
            item.add_marker(pytest.mark.xdist_group("live" if live else item.path.stem))
        items.sort(key=lambda item: [not item.nodeid.startswith(each) for each in FIRST])


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop():
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()
