"""What a checkpoint holds beside Lightning's own entries: enough to build its network again."""

from collections.abc import Collection, Mapping
from typing import Any

import tokenizers
import torch

from toolkit.config.groups import BackboneSettings
from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.model.folder import ModelFolder, describe, restore_tasks, tokenizer_digest
from toolkit.model.migrate import upgraded_config
from toolkit.model.network import Network
from toolkit.model.shipped import BACKBONES, SHIPPED
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors


def network_entries(network: Network, with_vectors: bool) -> dict[str, Any]:
    """Plain values and tensors alone, so that the checkpoint loads with `weights_only`."""
    tokenizer = network.backbone.tokenizer
    vectors = [
        {"tokenizer": source.tokenizer.to_str(), "whole_words": source.whole_words}
        | {name: torch.tensor(array) for name, array in source.arrays().items()}
        for source in (tokenizer.vectors if with_vectors else [])
    ]
    config = describe(tokenizer, network.backbone.settings, network.tasks)
    return {"config": config, "tokenizer": tokenizer.bpe.to_str(), "vectors": vectors}


def network_from(checkpoint: Mapping[str, Any], trust_code: bool) -> Network:
    """With random weights, which Lightning then replaces."""
    config = checkpoint.get("config")
    vectors = list(map(_vectors_from, checkpoint.get("vectors", ())))
    if config and config["vectors"] and not vectors:
        vectors = _shipped_vectors(checkpoint.get("identity", {}).values())
    if config is None or len(config["vectors"]) != len(vectors):
        raise UserError(
            "This checkpoint doesn't hold its tokenizer or its frozen vectors. Give the network that it belongs to: "
            "load_from_checkpoint(FILE, network=toolkit.load(FOLDER).network)."
        )
    config = upgraded_config(config)
    settings = BackboneSettings(**config["backbone"])
    tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(checkpoint["tokenizer"]), vectors, settings)
    with torch.random.fork_rng([]):
        return Network(Backbone(tokenizer, settings), restore_tasks(config, trust_code, "The checkpoint"))


def check_same_pieces(checkpoint: Mapping[str, Any], network: Network) -> None:
    """With other pieces, each embedding would silently stand for another one."""
    stored = checkpoint.get("tokenizer")
    if stored and tokenizers.Tokenizer.from_str(stored).get_vocab() != network.backbone.tokenizer.bpe.get_vocab():
        raise UserError(
            "This checkpoint was trained with another tokenizer. Get its module with "
            "TrainingModule.load_from_checkpoint(FILE), and give that to the Trainer."
        )


def _shipped_vectors(digests: Collection[str]) -> list[Vectors]:
    shipped = (ModelFolder(SHIPPED / name).tokenizer() for name in BACKBONES)
    return next((own.vectors for own in shipped if tokenizer_digest(own) in digests), [])


def _vectors_from(entry: Mapping[str, Any]) -> Vectors:
    arrays = {name: value.cpu().numpy() for name, value in entry.items() if isinstance(value, torch.Tensor)}
    return Vectors.of_arrays(tokenizers.Tokenizer.from_str(entry["tokenizer"]), arrays, entry["whole_words"])
