"""The folder tree as a zip."""

from collections.abc import Iterator
from dataclasses import replace
from zipfile import ZIP_DEFLATED

from goldloop.formats.exported import Export, zipped
from goldloop.formats.tree_writing import tree_files
from goldloop.formats.writing import write_csv


def write_tree(export: Export) -> Iterator[bytes]:
    files = tree_files(
        export.records,
        export.about.classes,
        lambda records: write_csv(replace(export, records=records)),
        none_class=export.about.none_class,
        attributes_of=export.attributes,
    )
    return zipped(files, ZIP_DEFLATED)
