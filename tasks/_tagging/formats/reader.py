"""The table of the formats that tagged text comes in."""

from collections.abc import Mapping

from toolkit.data.reader import Reader, Writer

from . import label_studio, word_rows, word_table
from .conll_writer import conll_lines


class TaggingReader(Reader):
    formats = (word_rows.TAGS,)
    shapes = (word_table.sentences_of_words, label_studio.unwrap)

    def writers(self) -> Mapping[str, Writer]:
        return {"conll": conll_lines}
