"""Writing JSON Lines."""

from collections.abc import Iterator

from goldloop.chunks import chunked
from goldloop.formats.exported import Export, to_json, written_fields

# Legal inside a JSON string, but tools that split on every Unicode line break would cut the row.
_UNICODE_BREAKS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}


def write_jsonl(export: Export) -> Iterator[bytes]:
    always = export.always
    for block in chunked(export.records):
        lines = b"\n".join([to_json(written_fields(record, always)) for record in block]) + b"\n"
        for character, escape in () if lines.isascii() else _UNICODE_BREAKS.items():
            lines = lines.replace(character, escape)
        yield lines
