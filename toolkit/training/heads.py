"""The one place where heads are put on a backbone for training."""

from collections.abc import Sequence

from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.model.network import Network
from toolkit.training.datamodule import TaskDataModule


def network_for(
    backbone: Backbone, data: Sequence[TaskDataModule], earlier: Network | None = None, freeze: bool = False
) -> Network:
    """A head for each data module. It starts from `earlier`'s head of the same name, if there is one.

    `freeze` fixes the backbone, and keeps `earlier`'s other heads as they are.
    """
    kept = earlier.tasks if earlier and freeze else {}
    trained = {part.name: part.task for part in data}
    network = Network(backbone, kept | trained)
    if freeze:
        backbone.requires_grad_(False)
    for name in network.tasks:
        if earlier and name in earlier.tasks:
            _inherit(network, earlier, name)
        else:
            network.head(name).initialize()
        if name not in trained:
            network.head(name).requires_grad_(False)
    # Last, because a data module may compute with its head's weights, as captioning does to fill its cache.
    for part in data:
        part.attach(backbone, network.head(part.name))
    return network.train()


def _inherit(network: Network, earlier: Network, name: str) -> None:
    try:
        network.head(name).inherit(earlier.head(name))
    except ValueError as error:
        raise UserError(
            f"The settings of {name} conflict with the head that --init gives it ({error}). Leave them out, or give "
            "the new head another name."
        ) from None
