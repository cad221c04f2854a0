"""Field types shared by requests and replies."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StringConstraints,
    ValidationError,
)
from pydantic_core.core_schema import literal_schema

# Money is stored in millionths, so that a price per token is still a whole number.
MICROS = 1_000_000
# Times are in seconds.
HOUR = 3_600
DAY = 24 * HOUR


class Input(BaseModel):
    """A request. An unknown field is refused: a misspelt budget must not be ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class View(BaseModel):
    """A reply."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("contains a NUL character")
    return text


def _one_line(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("must be one line, with no control characters")
    return text


def _path_segment(text: str) -> str:
    if "/" in text or "\\" in text or not text.strip("."):
        raise ValueError("is part of an address, so it cannot hold a slash or be only dots")
    return text


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_one_line),
]
AddressName = Annotated[Name, AfterValidator(_path_segment)]
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2_000), AfterValidator(_storable)
]
Document = Annotated[str, StringConstraints(max_length=50_000), AfterValidator(_storable)]
ItemId = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_storable)]
# A larger one would be an error in the database, not a row that is missing.
RowId = Annotated[int, Field(ge=0, lt=2**63)]
Money = Annotated[Decimal, Field(ge=0, le=1_000_000_000, decimal_places=6)]


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """Like `Literal`, for the names in a table: `Annotated[str, one_of(TASKS)]`."""
    return GetPydanticSchema(lambda *_: literal_schema(list(names)))


def to_micros(amount: Decimal) -> int:
    return int(amount * MICROS)


def from_micros(micros: int) -> int | float:
    return micros / MICROS if micros % MICROS else micros // MICROS


def describe(error: ValidationError) -> str:
    """The first few faults, each with the field that has it."""
    faults = (
        f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()[:5]
    )
    return "; ".join(faults)
