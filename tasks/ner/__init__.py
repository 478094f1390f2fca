"""Named entities."""

from typing import TYPE_CHECKING

from toolkit.tagging.task import TaggingTask

if TYPE_CHECKING:
    from .datamodule import NerDataModule

__all__ = ["NerTask"]


class NerTask(TaggingTask):
    """Spans that name something. In a file of bare labels, `PER PER` is one name."""

    join_bare = True
    public_set = "conll2003"

    def data_module(self) -> type["NerDataModule"]:
        from .datamodule import NerDataModule

        return NerDataModule
