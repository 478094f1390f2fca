"""What a checkpoint holds beside Lightning's own entries: enough to build its network again."""

from collections.abc import Mapping
from typing import Any

import tokenizers
import torch

from toolkit.config.groups import BackboneSettings
from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.model.folder import describe, restore_tasks
from toolkit.model.network import Network
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors


def network_entries(network: Network, with_vectors: bool) -> dict[str, Any]:
    """Plain values and tensors alone, so that the checkpoint loads with `weights_only`."""
    tokenizer = network.backbone.tokenizer
    vectors = [
        {
            "tokenizer": source.tokenizer.to_str(),
            "table": torch.tensor(source.table),
            "whole_words": source.whole_words,
        }
        for source in (tokenizer.vectors if with_vectors else [])
    ]
    config = describe(tokenizer, network.backbone.settings, network.tasks)
    return {"config": config, "tokenizer": tokenizer.bpe.to_str(), "vectors": vectors}


def network_from(checkpoint: Mapping[str, Any], trust_code: bool) -> Network:
    """With random weights, which Lightning then replaces."""
    config = checkpoint.get("config")
    if config is None or len(config["vectors"]) != len(checkpoint["vectors"]):
        raise UserError(
            "This checkpoint doesn't hold its tokenizer or its frozen vectors. Give the network that it belongs to: "
            "load_from_checkpoint(FILE, network=toolkit.load(FOLDER).network)."
        )
    settings = BackboneSettings(**config["backbone"])
    vectors = [
        Vectors(tokenizers.Tokenizer.from_str(own["tokenizer"]), own["table"].cpu().numpy(), own["whole_words"])
        for own in checkpoint["vectors"]
    ]
    tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(checkpoint["tokenizer"]), vectors, settings.splitter)
    with torch.random.fork_rng([]):
        return Network(Backbone(tokenizer, settings), restore_tasks(config, trust_code, "The checkpoint"))
