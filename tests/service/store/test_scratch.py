import signal
import subprocess
import sys

from goldloop.store import scratch

KILLED = """
import pathlib, signal, sys
from goldloop.store import scratch
with scratch.folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "items").touch()
    signal.raise_signal(signal.SIGKILL)
"""


def test_a_killed_process_leaves_a_folder_that_is_swept_and_a_live_one_keeps_its_own(tmp_path):
    with scratch.folder(tmp_path) as mine:
        killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False)
        assert killed.returncode == -signal.SIGKILL
        assert len(list(tmp_path.glob("scratch/*/items"))) == 1
        scratch.sweep(tmp_path)
        assert {each.stem for each in tmp_path.glob("scratch/*")} == {mine.name}
        assert mine.is_dir()
    assert not list(tmp_path.glob("scratch/*"))
