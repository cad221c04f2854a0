"""The words that the tables' text columns may hold."""

from enum import StrEnum


class Role(StrEnum):
    ADMIN = "admin"
    ENGINEER = "engineer"
    REVIEWER = "reviewer"
    ANNOTATOR = "annotator"
    VIEWER = "viewer"


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    DIAG = "diag"
    CHALLENGE = "challenge"
    TEST = "test"


EVALUATION = (Split.VAL, Split.DIAG, Split.CHALLENGE, Split.TEST)


class Tier(StrEnum):
    SILVER = "silver"
    SILVER_AMBIGUOUS = "silver_ambiguous"
    GOLD_VERIFIED = "gold_verified"
    GOLD_FREE_VARIATION = "gold_free_variation"


SILVER = (Tier.SILVER, Tier.SILVER_AMBIGUOUS)
GOLD = (Tier.GOLD_VERIFIED, Tier.GOLD_FREE_VARIATION)


class ItemState(StrEnum):
    FREE = "free"
    QUEUED = "queued"  # chosen by a round
    LEASED = "leased"
    RETURNED = "returned"  # skipped or expired; it goes out again before anything else
    FLAGGED = "flagged"  # waits for a reviewer
    AUDITED = "audited"  # waits for a reviewer, who is to check the model on it
    LABELLED = "labelled"
    EXCLUDED = "excluded"  # a reviewer found that it cannot be labelled


class AssignmentState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    SKIPPED = "skipped"
    EXPIRED = "expired"


class Errand(StrEnum):
    """Why an item was assigned. The annotator is never told."""

    FIRST = "first"
    GRID = "grid"
    OPINION = "opinion"
    PILOT = "pilot"
    CHECK = "check"


class Chosen(StrEnum):
    """Why an item came to be reviewed."""

    TEST = "test"
    FLAG = "flag"
    DOUBT = "doubt"
    RANDOM = "random"
    PILOT = "pilot"
    AUDIT = "audit"
    SECOND = "second"
    BULK = "bulk"
    DIRECT = "direct"


class Origin(StrEnum):
    """The kinds of source. A label's origin is the first of these that has answered.

    Only people and files displace the model, though, whose answers an audit has certified.
    """

    PERSON = "person"
    IMPORT = "import"
    PREDICTIONS = "predictions"
    RULE = "rule"
    MODEL = "model"


HUMAN = (Origin.PERSON, Origin.IMPORT)
MACHINES = (Origin.PREDICTIONS, Origin.RULE, Origin.MODEL)


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
