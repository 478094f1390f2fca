"""The table of the formats that tagged text comes in."""

from collections.abc import Mapping, Sequence

from toolkit.data.formats import wrappers
from toolkit.data.formats.format import Format, Shape
from toolkit.data.reader import Reader, Writer

from . import (
    brat,
    claims,
    conllu,
    doccano,
    included_ends,
    label_studio,
    pubtator,
    recounting,
    spacy_data,
    span_table,
    tag_lines,
    webanno,
    word_rows,
    word_table,
)
from .conll_writer import conll_lines

#: Those that a file shows by its name or its first lines. Plain columns come after them.
FORMATS = (
    spacy_data.DOC_BIN,
    brat.FORMAT,
    pubtator.FORMAT,
    webanno.FORMAT,
    conllu.FORMAT,
    tag_lines.TWO_FILES,
    tag_lines.ONE_FILE,
)


class TaggingReader(Reader):
    formats: Sequence[Format] = (*FORMATS, word_rows.TAGS)
    shapes: Sequence[Shape] = (
        word_table.shape,
        label_studio.shape,
        doccano.shape,
        spacy_data.shape,
        *included_ends.SHAPES,
        wrappers.shape,
    )
    label_shapes = (span_table.shape, claims.named_keys, recounting.shape)

    def writers(self) -> Mapping[str, Writer]:
        return {"conll": conll_lines}
