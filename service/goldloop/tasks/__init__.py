"""What a valid answer is for each task, and how several answers become one label."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from goldloop.tasks import single

# An answer as it is stored: JSON that holds class ids, in a shape that only its task reads.
Value = Any


class Task(Protocol):
    METRIC: str
    # The field that holds an answer in requests, replies and exports.
    FIELD: str

    def parse(self, given: Any, class_ids: Mapping[str, int]) -> Value:
        """Turn what a person sent into a value, or refuse it. `class_ids` is by `class_key`."""

    def render(self, value: Value, names: Mapping[int, str]) -> Any:
        """The inverse of `parse`."""

    def vote(
        self, values: Sequence[Value], accuracies: Sequence[float], class_count: int
    ) -> tuple[Value, float]:
        """The likeliest value, given one answer from each source, and the chance it is right."""


TASKS: dict[str, Task] = {"single": single}
