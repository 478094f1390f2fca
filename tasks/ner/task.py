"""Named entities."""

from .._tagging.defaults import TaggingDefaults
from .._tagging.task import TaggingTask


class NerDefaults(TaggingDefaults):
    public_set = "conll2003"
    swap_spans = 0.2


class NerTask(TaggingTask):
    """Spans that name something. In a file of bare labels, `PER PER` is one name."""

    join_bare = True

    defaults = NerDefaults()
