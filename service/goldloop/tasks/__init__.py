"""What a valid answer is for each task, and how several answers become one label."""

from goldloop.tasks import multilabel, single, spans
from goldloop.tasks.marks import Mark, Task, Value

__all__ = ["TASKS", "Mark", "Task", "Value"]

TASKS: dict[str, Task] = {"single": single, "multilabel": multilabel, "spans": spans}
