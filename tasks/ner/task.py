"""Named entities."""

from .._tagging.task import TaggingTask


class NerTask(TaggingTask):
    """Spans that name something. In a file of bare labels, `PER PER` is one name."""

    join_bare = True
    public_set = "conll2003"
