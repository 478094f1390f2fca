"""The table of the formats that pairs of texts come in."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.console import log
from toolkit.io.formats import annotations, wrappers
from toolkit.io.formats.format import DataFile, Format, Shape
from toolkit.io.parser import Choice, FileParser
from toolkit.io.rows import Fields
from toolkit.io.sources import Source

from . import aligned, folders, pair_rows
from .aligned import sides_by_name


class PairParser(FileParser):
    formats: Sequence[Format] = (aligned.FORMAT, pair_rows.TABLES)
    shapes: Sequence[Shape] = (annotations.shape_for("target"), wrappers.shape, pair_rows.NESTED)
    #: Whether two like-named files may be one text each, where their lines don't go together.
    reads_documents = True

    def choose(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool) -> Choice:
        found = folders.like_named(source.paths, fields) if labelled else {}
        if not found:
            return super().choose(source, options, fields, labelled)
        # Like-named tables are just more tables. Only files that hold one side need each other.
        name = folders.shared_names(found)[0]
        first = [files[name] for files in found.values()]
        tried = DataFile(first[0], options.encoding, fields, first)
        form = self.format_of(tried)
        if not form.companions(tried) or (fields.chosen and sides_by_name(fields, first)):
            return super().choose(source, options, fields, labelled)

        groups = folders.file_groups(found, source, fields)
        folders.warn_of_unpaired(found, groups)
        in_order = Fields(fields.usual, {})
        files = [DataFile(group[0], options.encoding, in_order, group) for group in groups]
        may_be_documents = self.reads_documents and (len(groups) > 1 or any(map(Path.is_dir, source.paths)))
        if form is aligned.FORMAT and may_be_documents and folders.are_documents(files):
            log.info(f"Reading each file of {source} as one text.")
            form = folders.DOCUMENTS
        return Choice([(file, form) for file in files], {path for group in groups for path in group[1:]})
