"""One project's daily work."""

import logging
import os
import sys
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, TYPE_CHECKING, Any, TypeGuard, overload

from goldloop.addresses import project_path
from goldloop.chunks import chunked
from goldloop.client import rows
from goldloop.client.bars import bar
from goldloop.client.connection import Connection, Json
from goldloop.client.results import (
    Answer,
    Assignment,
    Guide,
    Job,
    Prediction,
    Progress,
    Settings,
    Sifted,
    Work,
)
from goldloop.errors import Refusal
from goldloop.words import FIELDS

if TYPE_CHECKING:
    import pandas as pd

    Items = pd.DataFrame | Iterable[str] | Iterable[Mapping[str, Any]]

One = str | bytes | Path | dict[str, Any]

REVIEWS_AT_ONCE = 500

log = logging.getLogger("goldloop")


class Project:
    """Get one from `Client.create_project` or `Client.project`."""

    def __init__(self, api: Connection, view: Json) -> None:
        self.api = api
        self.name: str = view["name"]
        self.task: str = view["task"]
        self._modality: str | None = view.get("modality")
        self._field = FIELDS[self.task]

    def __repr__(self) -> str:
        return f"<Project {self.name!r} at {self.api.url}>"

    @property
    def url(self) -> str:
        """Its page in the browser."""
        return self.api.url + self._path()

    def guide(self) -> Guide:
        """The classes and guidelines, which every member may read."""
        return Guide(self.api.get(self._path("/guide")))

    def settings(self) -> Settings:
        return Settings(self.api.get(self._path()))

    def update(self, **settings: Any) -> Settings:
        """Change the settings that are named. `classes` is the whole list."""
        return Settings(self.api.call("PATCH", self._path(), rows.plain(settings)))

    def add(
        self,
        items: Items | str | os.PathLike[str],
        *,
        text_column: Hashable | None = None,
        label_column: Hashable | None = None,
        id_column: Hashable | None = None,
        gold: bool = False,
        split: str | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Job:
        """Import a DataFrame, texts, dicts, or the path of a file or folder: all of it or none.

        `options` are those of `goldloop import`, such as `add_classes=True`.
        """
        options |= {"text_column": text_column, "label_column": label_column}
        options |= {"id_column": id_column, "gold": gold, "split": split}
        form = {name: _form_value(value) for name, value in options.items() if value is not None}
        with _as_file(items, form) as path:
            job = self.api.upload(self.name, path, **form)
        return self._seen_through(job, wait)

    def start_round(
        self,
        size: int | None = None,
        *,
        strategy: str | None = None,
        seed: int | None = None,
        wait: bool = True,
    ) -> Job:
        """Retrain, and queue `size` items in place of those still queued. 0 only retrains."""
        body = rows.plain({"size": size, "strategy": strategy, "seed": seed})
        return self._seen_through(self.api.post(self._path("/rounds"), **body)["job"], wait)

    def jobs(self) -> list[Job]:
        """The latest, newest first."""
        return [Job(each) for each in self.api.get(self._path("/jobs"))["jobs"]]

    def wait(self, job: Job | None = None, *, timeout: float | None = None) -> Job | None:
        """Wait for a job and return it, or with none, until the project has none left to run.

        Raises `JobFailed`, or `TimeoutError` after `timeout` seconds, when the job goes on.
        """
        if job:
            return Job(self.api.follow(job.raw, timeout))
        began = time.monotonic()
        while unfinished := [it for it in self.jobs() if it.state in ("queued", "running")]:
            left = None if timeout is None else timeout - (time.monotonic() - began)
            self.api.follow(unfinished[-1].raw, left)
        return None

    def take(self, count: int = 1, *, resume: bool = False) -> Work:
        """Lease the next items. With `resume`, those you already hold come first."""
        return Work(self.api.post(self._path("/assignments"), count=int(count), resume=resume))

    def answer(self, assignment: Assignment, answer: Answer, **more: Any) -> None:
        """Give or change your answer. `more` may be `slots` and `milliseconds`."""
        self.api.put(f"/assignments/{assignment.id}/answer", **self._verdict(answer), **more)

    def skip(self, assignment: Assignment) -> None:
        self.api.put(f"/assignments/{assignment.id}/skip")

    def flag(self, assignment: Assignment, note: str = "") -> None:
        """Send the item to a reviewer."""
        self.api.put(f"/assignments/{assignment.id}/flag", note=note)

    def make_gold(self, answers: Mapping[Any, Answer] | pd.Series[Any]) -> int:
        """Review items, given their answers by id, and return how many. Each review is paid for."""
        reviews = [
            {"item": str(rows.plain(id_)), **self._verdict(it)} for id_, it in answers.items()
        ]
        done = 0
        with bar("Review", self.api.progress) as update:
            for batch in chunked(reviews, REVIEWS_AT_ONCE):
                update(done / len(reviews), "")
                try:
                    done += self.api.post(self._path("/reviews"), reviews=batch)["reviewed"]
                except Refusal as refusal:
                    refusal.add_note(f"The first {done:,} of {len(reviews):,} were reviewed.")
                    raise
        return done

    def progress(self) -> Progress:
        """The dashboard's figures."""
        return Progress(self.api.get(self._path("/progress")))

    def export(self, *, test: bool = False, **filters: Any) -> pd.DataFrame:
        """The items with their labels. `test` includes the sealed Test split, which is recorded.

        `filters` are those of `goldloop export`, such as `split="train"`.
        """
        from goldloop.client import frames

        with self._exported(test, filters) as lines:
            return frames.read_export(lines, self._field)

    def labelled(
        self,
        frame: pd.DataFrame,
        *,
        id_column: Hashable | None = None,
        test: bool = False,
    ) -> pd.DataFrame:
        """A copy of a DataFrame that was added, with each row's answer and `tier` as columns."""
        from goldloop.client import frames

        column = frames.id_column_of(frame, id_column)
        with self._exported(test, {}) as lines:
            return frames.with_labels(frame, column, lines, self._field)

    def export_file(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        test: bool = False,
        **filters: Any,
    ) -> list[str]:
        """Write a file or folder as `goldloop export` does, and return what it says it left out."""
        from goldloop.client import saving

        output, query = os.path.expanduser(path), _query(filters)  # noqa: PTH111 (keeps a last /)
        return saving.download(self.api, self._path("/export"), output, format, test=test, **query)

    @overload
    def predict(self, items: One, **options: Any) -> Prediction: ...
    @overload
    def predict(self, items: pd.DataFrame, **options: Any) -> pd.DataFrame: ...
    @overload
    def predict(self, items: Iterable[One], **options: Any) -> list[Prediction]: ...
    def predict(self, items: Any, **options: Any) -> Any:
        """What the model says of one item, of several, or of a DataFrame's rows, on its index.

        An item is a text, a table's record as a dict, or an image's path or bytes. The options
        are `round`, and for a DataFrame `text_column` and `id_column`.
        """
        return self._ask("/predict", Prediction, items, **options)

    @overload
    def stream(self, items: One, **options: Any) -> Sifted: ...
    @overload
    def stream(self, items: pd.DataFrame, **options: Any) -> pd.DataFrame: ...
    @overload
    def stream(self, items: Iterable[One], **options: Any) -> list[Sifted]: ...
    def stream(self, items: Any, **options: Any) -> Any:
        """As `predict`, and the server keeps the items that are worth a label, under `source`."""
        return self._ask("/stream", Sifted, items, **options)

    def download_model(self, folder: str | os.PathLike[str], round: int | None = None) -> Path:
        """Write a round's model, or the latest, into a new or empty folder."""
        from goldloop.client import saving

        saving.model(self.api, self.name, folder := Path(folder).expanduser(), rows.plain(round))
        return folder

    def _ask(
        self,
        route: str,
        kind: type[Prediction],
        items: Any,
        text_column: Hashable = "text",
        id_column: Hashable | None = None,
        **body: Any,
    ) -> Any:
        self._modality = self._modality or self.guide().modality
        modality, is_one = self._modality or "text", isinstance(items, str | bytes | Path | dict)
        if _is_frame(items):
            from goldloop.client import frames

            given = frames.asked(items, modality, text_column, id_column)
        else:
            given = (rows.asked(each, modality) for each in ([items] if is_one else items))
        said: list[Json] = []
        with bar("Predict", False if is_one else self.api.progress) as update:
            for batch in rows.batches(given):
                try:
                    reply = self.api.post(self._path(route), items=batch, **rows.plain(body))
                except Refusal as refusal:
                    if said:
                        refusal.args = (f"After the first {len(said):,} items: {refusal}",)
                    raise
                said += (each | {"round": reply["round"]} for each in reply["predictions"])
                if kind is Prediction:
                    # One model answers for every row, even if a round ends meanwhile.
                    body["round"] = reply["round"]
                update(len(said) / len(items) if isinstance(items, Sized) else None, "")
        if _is_frame(items):
            return frames.of_predictions(said, items.index, self._field)
        return kind(said[0]) if is_one else list(map(kind, said))

    def _path(self, rest: str = "") -> str:
        return project_path(self.name, rest)

    def _verdict(self, answer: Answer) -> Json:
        if isinstance(given := rows.class_name(answer), list):
            given = list(map(rows.class_name, given))
        return {self._field: given}

    def _seen_through(self, job: Json, wait: bool) -> Job:
        return Job(self.api.follow(job) if wait else job)

    @contextmanager
    def _exported(self, test: bool, filters: Json) -> Iterator[IO[bytes]]:
        with TemporaryFile() as file:
            for note in self.api.export(self.name, file, test=test, **_query(filters)):
                log.warning(note)
            file.seek(0)
            yield file


def _query(filters: Json) -> Json:
    given = {name: rows.plain(value) for name, value in filters.items() if value is not None}
    # An empty list cannot be written in an address, and leaving it out would match everything.
    if empty := [name for name, value in given.items() if value == []]:
        raise Refusal(f"The filter `{empty[0]}` is empty, so no item can match it.")
    return {"class" if name == "classes" else name: value for name, value in given.items()}


def _form_value(value: Any) -> Any:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return value if isinstance(value, bool) else str(value)


def _is_frame(items: object) -> TypeGuard[pd.DataFrame]:
    return "pandas" in sys.modules and isinstance(items, sys.modules["pandas"].DataFrame)


@contextmanager
def _as_file(items: Any, form: Json) -> Iterator[Path]:
    """Also sets `form`'s id column, where a DataFrame settles that."""
    if isinstance(items, str | os.PathLike):
        if not os.path.exists(path := Path(items).expanduser()):  # noqa: PTH110 (may be long)
            raise Refusal(f"There is no file {str(items)[:200]!r}. Give texts in a list.")
        yield path
        return
    if isinstance(items, Mapping):
        raise Refusal("Give a list of dicts, or make a DataFrame of a dict of columns.")
    if "pandas" in sys.modules and isinstance(items, sys.modules["pandas"].Series):
        items = items.to_frame("text")
    if _is_frame(items):
        from goldloop.client import frames

        column = frames.id_column_of(items, form.get("id_column"))
        name, records, form["id_column"] = "DataFrame", frames.rows(items, column), column or "id"
    else:
        name, records = "list", rows.listed(items)
    with TemporaryDirectory() as folder:
        with (path := Path(folder, f"{name}.jsonl")).open("wb") as file:
            rows.write(records, file)
        yield path
