"""The table of the formats that pairs of texts come in."""

from collections.abc import Sequence

from toolkit.data.formats import annotations, wrappers
from toolkit.data.formats.format import Format, Shape
from toolkit.data.reader import Reader

from . import aligned, nested, pair_tables


class PairReader(Reader):
    formats: Sequence[Format] = (aligned.FORMAT, pair_tables.FORMAT)
    shapes: Sequence[Shape] = (annotations.shape_for("target"), wrappers.shape, nested.shape)
