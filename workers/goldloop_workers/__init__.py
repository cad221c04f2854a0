"""What is learned: the jobs that workers run and the methods behind them."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goldloop_workers.portable.model import PortableModel


def load_model(folder: str | PathLike[str]) -> PortableModel:
    """Load a folder that `goldloop model` wrote. It needs no server and no database."""
    from goldloop_workers.portable.folder import load

    return load(folder)
