"""Names, and how they and amounts are written and compared. Light, so that commands start fast."""

import unicodedata

# By task, the field that holds its answer in requests, replies and exports.
FIELDS = {"single": "label", "multilabel": "labels", "spans": "spans"}
MODALITIES = ("text", "image", "table")
METRIC_TITLES = {"accuracy": "accuracy", "micro_f1": "micro-F1", "span_f1": "span F1"}


def class_key(name: str) -> str:
    """The form in which class names are compared: case, width and spacing do not count."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def phrase(english: str, **values: object) -> str:
    """A message for annotators or reviewers. Babel finds it, and `languages` translates it."""
    return english % values if values else english


def plural_phrase(one: str, many: str, num: int) -> str:
    return (one if num == 1 else many) % {"num": f"{num:,}"}


def number(value: float) -> str:
    """With thousands separators; a fraction gets two decimals, or more if it is tiny."""
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.6f}".rstrip("0").ljust(4, "0")


def with_currency(amount: str, currency: str) -> str:
    """A sign goes before the amount, and a word after it."""
    is_word = currency.isalpha() or len(currency) > 3
    return f"{amount} {currency}" if is_word else f"{currency}{amount}"


def money(amount: float, currency: str) -> str:
    return with_currency(number(amount), currency)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
