"""Prodigy's `db-out`: a row for each question that someone answered."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from goldloop.formats.rows import ReadOptions, Record, note
from goldloop.words import class_key

_OWN = frozenset(
    ["answer", "accept", "label", "spans", "tokens", "options", "config", "versions", "sessions"]
)


class Prodigy:
    name = "Prodigy"
    task: str | None = None

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.remarks = options, list[str]()
        self.asked: set[str] = set()  # The labels of its yes-or-no questions.

    @staticmethod
    def wrote(record: Record) -> bool:
        """A script that tidies an export may have dropped the hashes."""
        if "_task_hash" in record:
            return "answer" in record
        asked = "text" in record and not record.keys().isdisjoint(("label", "accept", "spans"))
        return asked and record.get("answer") in ("accept", "reject", "ignore")

    def see(self, record: Record) -> None:
        if _is_binary(record):
            self.asked.add(record["label"])
            # With one label there is no other class for a "no" to go to.
            self.task = "multilabel" if len(self.asked) == 1 else None
        elif "options" not in record and "spans" in record:
            self.task = "spans"

    def key(self, record: Record) -> Hashable | None:
        # The hashes have 32 bits, so in a large file two texts share one.
        return record.get("_input_hash"), hash(str(record.get("text") or record.get("image")))

    def item(self, rows: Sequence[Record]) -> tuple[Record, list[Record]]:
        fields = {k: v for k, v in rows[0].items() if k not in _OWN and not k.startswith("_")}
        answers, verdicts = [], defaultdict[object, dict[str, str]](dict)
        for row in rows:
            who = row.get("_annotator_id") or row.get("_session_id")
            if _is_binary(row):
                verdicts[who][row["label"]] = row.get("answer", "")
            elif row.get("_view_id") in ("ner", "spans"):
                note(self.remarks, "A yes or no to one span is no whole answer, and was left out.")
            elif "answer" in row:
                accepted = row["answer"] == "accept"
                answers.append({"annotator": who, "label": _value(row) if accepted else None})
        for who, said in verdicts.items():
            yes, no = ([k for k, v in said.items() if v == word] for word in ("accept", "reject"))
            if no:
                fields["rejected"] = sorted({*fields.get("rejected", ()), *no})
            if (value := yes or (self._after(no) if no else None)) is not None or not no:
                answers.append({"annotator": who, "label": value})
        return fields, answers

    def _after(self, rejected: Sequence[str]) -> list[str] | None:
        """What is left once these are turned down, if that is certain."""
        keys = set(map(class_key, rejected))
        left = [name for name in self.options.classes if class_key(name) not in keys]
        if (self.options.task or self.task) == "multilabel":
            if self.asked <= set(rejected):
                return []
        elif len(left) == 1 and keys <= self.options.class_keys:
            return left
        note(
            self.remarks,
            'A rejected label does not say what an item is. It is kept under "rejected", and the '
            "item is unlabelled.",
        )
        return None


def _is_binary(record: Record) -> bool:
    manual = "manual" in (record.get("_view_id") or "") or "options" in record
    return isinstance(record.get("label"), str) and not manual


def _value(row: Record) -> list[object]:
    if "options" not in row and "accept" not in row:
        return list(row.get("spans") or ())
    # A numbered option goes by its words.
    words = {it["id"]: it.get("text") for it in row.get("options", ()) if type(it["id"]) is int}
    return [words.get(each) or each for each in row.get("accept") or ()]
