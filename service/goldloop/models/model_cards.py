"""What an exported model says about itself: `model.json` for programs, and a card for people."""

from collections.abc import Sequence
from datetime import datetime

from goldloop.formats.markdown import plain, table
from goldloop.tasks import TASKS
from goldloop.values import View

# Raise when a folder of the last format would no longer load, or would predict otherwise.
FORMAT = 1
MANIFEST, README, CHECKSUMS = "model.json", "README.md", "checksums.txt"
# Of items like the pool's, this share is flagged.
UNFAMILIAR_SHARE = 0.05
# The encoder's name for embeddings that came with the items.
OWN = "own"


class Learned(View):
    """A class as the model learned it, under today's name. Merged classes share one."""

    name: str
    definition: str = ""
    line: list[str]
    """Itself and its ancestors."""
    slots: Sequence[str] = ()
    threshold: float | None = None


class EncoderUsed(View):
    name: str
    revision: str
    commit: str | None = None
    """On the Hugging Face hub."""
    folder: str | None = None
    """Where its weights are within the model's folder, if they travel with it."""
    tuned_from: str | None = None

    @property
    def pinned(self) -> str:
        return f"{self.name}@{self.commit}" if self.commit else self.name


class Taught(View):
    split: str
    origin: str
    tier: str
    count: int


class Score(View):
    score: float
    low: float
    high: float
    n: int


class Refit(View):
    """What fitting a round's model again found."""

    encoders: list[EncoderUsed]
    pool: int
    columns: list[str]
    checked: int
    """Items outside Train that the round itself predicted."""
    agreed: int


class Card(Refit):
    format: int = FORMAT
    project: str
    round: int
    created_at: datetime
    task: str
    modality: str
    summary: str
    learned: list[Learned]
    classes: list[str]
    """Those that are reported, in the order of the probabilities."""
    slots: list[str]
    taught: list[Taught]
    score: Score | None
    caveats: list[str]


def markdown(card: Card) -> str:
    encoders = (
        (f"{it.tuned_from}, fine-tuned" if it.tuned_from else it.name, it.revision, _weights(it))
        for it in card.encoders
    )
    classes = (
        (" / ".join(it.line[::-1]), it.definition, ", ".join(it.slots), it.threshold or "")
        for it in card.learned
    )
    taught = ((it.split, it.origin, it.tier, f"{it.count:,}") for it in card.taught)
    columns = f" It reads the columns {plain(', '.join(card.columns))}." if card.columns else ""
    parts = [
        f"# {plain(card.project)}, round {card.round}",
        f"A Goldloop model for the task `{card.task}` on {card.modality} items, from "
        f"{card.created_at:%Y-%m-%d}. {plain(card.summary)}.{columns}",
        "```python\nfrom goldloop_workers import load_model\n\n"
        'model = load_model("this folder")\nmodel.predict(items)\nmodel.predict_proba(items)\n```',
        "## Score",
        _score(card),
        "## Classes",
        table(["class", "definition", "slots", "threshold"], classes),
        "## Encoders",
        table(["encoder", "revision", "weights"], encoders) or "None: it needs no download.",
        "## Labels",
        f"The pool had {card.pool:,} items. Labels in `train` teach, and those in `val` calibrate.",
        table(["split", "origin", "tier", "labels"], taught)
        or "It had no label, and goes by the classes' names.",
        "## What this folder holds",
        _holdings(card),
        "## Limits",
        "\n".join(f"- {each}" for each in [*map(plain, card.caveats), *_limits(card)]),
    ]
    return "\n\n".join(parts) + "\n"


def _weights(encoder: EncoderUsed) -> str:
    if encoder.name == OWN:
        return "yours: give each item's embedding"
    if encoder.folder:
        return f"in {encoder.folder}"
    return "downloaded from Hugging Face on first use" if encoder.commit else "none"


def _score(card: Card) -> str:
    said = "Not measured: the project has no Gold test labels that this round has answered."
    if score := card.score:
        said = (
            f"{TASKS[card.task].METRIC.replace('_', ' ').capitalize()} {score.score:.1%} "
            f"(95% interval {score.low:.1%} to {score.high:.1%}), on {score.n:,} Gold test items."
        )
    if not card.checked:
        return f"{said} The round had predicted no item to compare this copy with."
    return (
        f"{said} This copy gives the round's own answer for {card.agreed:,} of the "
        f"{card.checked:,} items outside Train."
    )


def _holdings(card: Card) -> str:
    words = ""
    if card.modality == "table":
        words = " It holds each column's name, commonest categories and quantiles."
    elif card.modality == "text" and (card.task == "multilabel" or card.slots):
        words = " It holds the first five letters of words that recur in the pool."
    return (
        "No item as it was given, no id, and no test label. It holds vectors of labelled items "
        "with weights that reflect their labels, and vectors of a sample of the pool, from which "
        f"some of their content could be inferred.{words} Share it as you would the data."
    )


def _limits(card: Card) -> list[str]:
    cuts = card.modality == "text" and card.task != "spans"
    return [
        "The score holds for items like the test set's. It is no promise for other data.",
        f"`unfamiliar` flags about {UNFAMILIAR_SHARE:.0%} of items like the pool's, and more of "
        "those that are not. An item that is not flagged may still be predicted wrongly.",
        "It repeats the mistakes and biases of its labels, and knows only the classes above.",
        *(["It reads only the start of a long text."] if cuts else []),
        "Encoders round differently by device and batch, so a near tie can fall either way.",
    ]
