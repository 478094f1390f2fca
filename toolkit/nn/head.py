"""What a task adds on top of the backbone."""

from torch import Tensor, nn

from toolkit.nn.encoder import Encoder

Tensors = dict[str, Tensor]


class Head(nn.Module):
    """A head doesn't own the backbone, so that several heads can share one. Each call is handed it.

    `loss` trains. Every other method that a task reaches through its runner, usually just `encode`, takes the backbone
    and a dictionary of tensors, and returns a dictionary of tensors: each can then be exported as one graph.
    """

    #: Whether weights may be larger than an earlier head's, because the data brought new labels.
    grows = True

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        """The mean loss on what the task's `arrays` made."""
        raise NotImplementedError

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """The scores that the task's `predict` decodes."""
        raise NotImplementedError

    def initialize(self) -> None:
        """Fetch any pretrained weights. Called once before a new head is trained, and never on loading."""

    def learning_rates(self) -> dict[nn.Module, float]:
        """Parts that should learn at a multiple of the usual rate."""
        return {}

    def inherit(self, earlier: "Head") -> None:
        """Start from a trained head of the same task. New labels come last, so its weights fill a leading corner."""
        own = self.state_dict()
        old = earlier.state_dict()
        if differing := own.keys() ^ old.keys():
            raise ValueError(f"only one of them has {min(differing)}")
        for name, weight in old.items():
            if own[name].shape != weight.shape and not self.grows:
                raise ValueError(f"{name} has another size")
            own[name][tuple(map(slice, weight.shape))] = weight
