"""The table of the formats that sentiment data comes in: its own, and then those of all tagged text."""

from ..._tagging.formats import word_rows
from ..._tagging.formats.reader import FORMATS, TaggingReader
from . import aspect_columns, masked_targets, semeval, tagged_triplets, target_lines, trees


class SentimentReader(TaggingReader):
    formats = (
        *FORMATS,
        semeval.FORMAT,
        target_lines.FORMAT,
        trees.FORMAT,
        masked_targets.FORMAT,
        aspect_columns.FORMAT,
        word_rows.POLARITIES,
    )
    shapes = (tagged_triplets.shape, *TaggingReader.shapes)
