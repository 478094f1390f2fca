"""The table of the formats that tagged text comes in."""

from collections.abc import Mapping, Sequence

from toolkit.io.formats import wrappers
from toolkit.io.formats.format import DataFile, Format, Shape
from toolkit.io.parser import FileParser, Writer
from toolkit.io.rows import Fields, Record, Row, free_name

from . import (
    claims,
    columns,
    conllu,
    json_layouts,
    label_studio,
    recounting,
    spacy_data,
    standoff,
    tables,
    tag_lines,
    typed,
    webanno,
)
from .conll_writer import conll_lines
from .tags import are_tagged_words

#: Those that a file shows by its name or its first lines. Plain columns come after them.
FORMATS = (
    spacy_data.DOC_BIN,
    standoff.BRAT,
    standoff.PUBTATOR,
    webanno.FORMAT,
    conllu.FORMAT,
    typed.BRACKETS,
    tag_lines.TWO_FILES,
    tag_lines.ONE_FILE,
)


class TaggingParser(FileParser):
    formats: Sequence[Format] = (*FORMATS, columns.TAGS)
    shapes: Sequence[Shape] = (
        tables.by_word,
        label_studio.shape,
        json_layouts.DOCCANO,
        spacy_data.shape,
        *json_layouts.INCLUDED_ENDS,
        wrappers.shape,
    )
    label_shapes = (tables.by_span, claims.named_keys, recounting.shape)

    def holds_records(self, file: DataFile) -> bool:
        """CoNLL data under a name such as `test.txt`."""
        return are_tagged_words(file.head)

    def own_columns(self, row: Row, fields: Fields) -> Record:
        """Gold labels are lists, so a `label` or `sentiment` column that holds none is the user's own."""
        key = None if row.is_named else fields.find(tuple(row.values)).get("tags")
        if key is None or isinstance(row.values[key], list | dict) or str(row.values[key]).lstrip().startswith("["):
            return {}
        return {key if key not in fields.usual else free_name(key, row.values): row.values[key]}

    def writers(self) -> Mapping[str, Writer]:
        return {"conll": conll_lines}
