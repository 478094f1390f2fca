"""The table of the formats that questions come in, beside plain rows of a context, a question and answers."""

from toolkit.data.formats import annotations, wrappers
from toolkit.data.reader import Reader

from . import mrqa, squad


class QaReader(Reader):
    shapes = (annotations.shape_for("answers"), squad.shape, mrqa.shape, wrappers.shape)
