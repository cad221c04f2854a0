"""What is asked of a model and what it replies, between caller, service and predictor."""

import base64
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, FiniteFloat, field_validator, model_validator

from goldloop.formats.fields.values import json_safe
from goldloop.formats.rows import MAX_TEXT_CHARACTERS, Unreadable
from goldloop.models.predicted import Baseline, Prediction
from goldloop.pool.items import Stretch, stretch
from goldloop.values import Input, ItemId, View

MAX_ITEMS = 1_000
MAX_REQUEST_BYTES = 70_000_000
# Under the Python client's time-out.
MAX_WAIT_SECONDS = 100
CONTENTS = {"text": "text", "table": "record", "image": "image"}


def _readable(text: str) -> str:
    if "\0" in text or not text.strip():
        raise ValueError("is blank, or contains a NUL character")
    return text


class Given(Input):
    """One item, with a `text`, a `record` or an `image`."""

    id: ItemId | None = None
    """Your own. The reply repeats it."""
    text: (
        Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS), AfterValidator(_readable)] | None
    ) = None
    record: dict[str, Any] | None = None
    image: str | None = None
    """The file's bytes in base64. No URL is fetched."""
    embedding: list[FiniteFloat] | None = None
    """Where the pool came with your own embeddings."""
    predicate: Stretch | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, dict) and type(given.get("id")) is int:
            return given | {"id": str(given["id"])}
        return {"text": given} if isinstance(given, str) else given

    @field_validator("predicate", mode="before")
    @classmethod
    def _pair(cls, given: Any) -> Any:
        return stretch(given) if isinstance(given, list) else given

    @field_validator("record")
    @classmethod
    def _plain(cls, record: dict[str, Any] | None) -> Any:
        """NaN, as pandas writes an empty cell, is one."""
        try:
            return json_safe(record, "record", 1)
        except Unreadable as problem:
            raise ValueError(str(problem)) from None

    @field_validator("image")
    @classmethod
    def _in_base64(cls, image: str | None) -> str | None:
        if image is not None:
            image = "".join(image.split(";base64,")[-1].split())
            try:
                base64.b64decode(image, validate=True)
            except ValueError:
                raise ValueError("must be the file's bytes in base64, never a URL") from None
        return image

    @model_validator(mode="after")
    def _within_text(self) -> Self:
        at = self.predicate
        if at and not 0 <= at.start < at.end <= len(self.text or ""):
            raise ValueError("the predicate must lie within the text")
        return self

    def content(self) -> str | bytes | dict[str, Any] | None:
        return base64.b64decode(self.image) if self.image else self.text or self.record


class Batch(Given):
    """The fields of one item, or `items`. Images may instead come as multipart `file` fields."""

    items: Annotated[list[Given], Field(max_length=MAX_ITEMS)] | None = None
    """A text may be given as a plain string."""
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 90
    """Seconds to wait for a model that is not loaded yet. After that the reply is 503."""


class Inquiry(Batch):
    round: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    """Use exactly this round's model. If left out, the latest that is loaded."""


class Predicted(Prediction):
    id: str | None = None


class Predictions(View):
    round: int
    """The round whose model answered."""
    latest_round: int
    """Higher while a newer model is being loaded."""
    predictions: list[Predicted]


class Question(View):
    """From the service to the predictor."""

    project_id: int
    version: int
    round: int
    exact: bool
    """Otherwise an earlier round's model may answer while this one loads."""
    wait: float
    items: list[Given]
    compare: bool
    """Whether to say how the items stand to the pool."""


class Likeness(View):
    fingerprint: str
    """Copies share it."""
    known: bool
    """Whether the project has a copy."""
    record: dict[str, Any] | None
    """Without the fields that the pool lacks."""


class Reply(View):
    round: int
    predictions: list[Prediction]
    baseline: Baseline | None = None
    likenesses: list[Likeness] = Field(default_factory=list)
