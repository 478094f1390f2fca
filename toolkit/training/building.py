"""The network that a run trains: a new or an inherited backbone, and a head for each data module."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice

import torch

from toolkit.config.groups import BackboneSettings
from toolkit.config.settings import Options, build
from toolkit.console import log
from toolkit.errors import UserError
from toolkit.io.vector_files import load_vectors
from toolkit.model.backbone import Backbone
from toolkit.model.network import Network
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import WordCounts, count_words
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.options import FitConfig

_TOKENIZER_WORDS = 5_000_000


def backbone_for(config: FitConfig, data: Sequence[TaskDataModule], earlier: Network | None) -> Backbone:
    torch.default_generator.manual_seed(config.run.seed)
    if earlier is not None:
        # A shipped table holds the words that pieces would break up, and `--init auto` has weighed that already.
        for part in () if config.chooses_backbone else data:
            _warn_if_pieces_misfit(earlier.backbone, part, str(config.run.init))
        return reconfigured(earlier.backbone, config.backbone)

    settings = build(BackboneSettings, config.backbone, "backbone")
    counts = _word_counts(data, settings.fold)
    wanted = {*counts.times, *map(str.lower, counts.times)} if config.run.embeddings else set()
    vectors = [load_vectors(source, config.run.embeddings_limit, wanted) for source in config.run.embeddings]
    return Backbone(Tokenizer.train(counts, settings, vectors), settings)


def reconfigured(old: Backbone, changes: Options) -> Backbone:
    """The same weights, under settings that change none of them. A layer that is added starts as the identity."""
    backbone = Backbone(old.tokenizer, build(BackboneSettings, asdict(old.settings) | changes, "backbone"))
    backbone.load_state_dict(backbone.state_dict() | old.state_dict())
    return backbone


def _word_counts(data: Sequence[TaskDataModule], folds: bool) -> WordCounts:
    """Every task weighs the same, whatever its size."""
    each = [count_words(map(part.task.schema.texts, part.splits.parts["train"]), folds) for part in data]
    share = min(max(counts.times.total() for counts in each), _TOKENIZER_WORDS // len(each))
    total = WordCounts()
    for counts in each:
        scale = share / max(counts.times.total(), 1)
        total.times.update({word: max(1, round(number * scale)) for word, number in counts.times.items()})
        for word, owners in counts.records.items():
            total.records.setdefault(word, []).extend(owners)
    return total


def _warn_if_pieces_misfit(backbone: Backbone, part: TaskDataModule, origin: str) -> None:
    counts = count_words(islice(part.texts(), 20_000))
    fitted = Tokenizer.train(counts, replace(backbone.settings, piece_count=None))
    ours = _piece_count(backbone.tokenizer, counts.times)
    best = _piece_count(fitted, counts.times)
    if ours >= 2 * best > 0:
        log.warning(
            f"The tokenizer of {origin} breaks the text of {part.name} into {ours / best:.1f} times as many pieces as "
            "its own would. If this is another language, --init auto may do better."
        )


def _piece_count(tokenizer: Tokenizer, counts: Counter[str]) -> int:
    pieces = tokenizer.pieces_of(list(counts))
    return sum(len(own) * number for own, number in zip(pieces, counts.values(), strict=True))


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
