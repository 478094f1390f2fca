"""From a job and its data to the network that will be trained."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toolkit.config.groups import BackboneSettings, TrainingSettings
from toolkit.config.settings import build, flag, merge
from toolkit.console import count, log
from toolkit.data.embeddings import load_vectors
from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.model.folder import ModelFolder
from toolkit.model.network import Network
from toolkit.text.tokenizer import Tokenizer, count_words
from toolkit.text.words import scored_words
from toolkit.training.datamodule import TaskDataModule, data_module_class
from toolkit.training.job import Job

# These change no weight, so a run that starts from another model may set them anew.
_FREE_SETTINGS = ("dropout", "vector_dropout")
_SHORTEST_LEAK = 3
_TOKENIZER_WORDS = 5_000_000


@dataclass
class Assembly:
    network: Network
    data: dict[str, TaskDataModule]
    training: TrainingSettings
    #: How many epochs suit each head's data.
    epochs: dict[str, int]


def read_data(job: Job, earlier: Network | None, scratch: Path) -> dict[str, TaskDataModule]:
    data = {}
    for name, head in job.heads.items():
        old = earlier.tasks.get(name) if earlier else None
        if old is not None and type(old) is not head.kind:
            raise UserError(f"The head {name} of {job.run.init} does another task. Give the new one another name.")
        task = head.kind(state=old.stored_state() if old else None)
        data[name] = data_module_class(task)(task, name, job.run.seed, folder=scratch, **asdict(head.data))
    if len(data) > 1:
        _drop_leaks(data)
    return data


def _drop_leaks(data: Mapping[str, TaskDataModule]) -> None:
    """What one head writes as its test answer, no other head may be trained on: Multi30k holds Flickr8k's captions."""

    def keys(texts: Iterable[str]) -> set[str]:
        return {" ".join(words) for words in map(scored_words, texts) if len(words) >= _SHORTEST_LEAK}

    for name, part in data.items():
        others = [other for other in data.values() if other is not part and "test" in other.splits.parts]
        hidden = keys(
            text for o in others for record in o.splits.parts["test"] for text in o.task.schema.written(record)
        )
        train = part.splits.parts["train"]
        leaks = np.array([bool(hidden and hidden & keys(part.task.schema.texts(record))) for record in train])
        if leaks.any() and not leaks.all():
            log.warning(
                f"{count(int(leaks.sum()), 'record')} of {name}: skipped, as another task's test split has the text."
            )
            part.splits.parts["train"] = train.select(~leaks)


def load_earlier(job: Job) -> Network | None:
    if not job.run.init:
        return None
    if job.run.embeddings:
        raise UserError("--init keeps its model's vectors, so --embeddings conflicts with it. Leave one out.")
    earlier = Network.load(ModelFolder(job.run.init), job.run.trust_code)
    asked = build(BackboneSettings, job.backbone, "backbone")
    for name in job.backbone:
        if name not in _FREE_SETTINGS and (kept := getattr(earlier.backbone.settings, name)) != getattr(asked, name):
            raise UserError(f"{flag('backbone.' + name)} conflicts with --init, whose model has {kept}. Leave it out.")
    return earlier


def assemble(job: Job, data: dict[str, TaskDataModule], earlier: Network | None) -> Assembly:
    pretrained = bool(job.run.embeddings or (earlier and earlier.backbone.tokenizer.vectors))
    defaults = {name: part.defaults(pretrained) for name, part in data.items()}
    shared = _shared_defaults(list(defaults.values()))
    torch.manual_seed(job.run.seed)
    backbone = _inherited_backbone(job, data, earlier) if earlier else _new_backbone(job, data, shared["backbone"])
    training = build(TrainingSettings, merge(shared["training"], job.training), "training")

    for name, part in data.items():
        old = earlier.tasks.get(name) if earlier else None
        inherited = asdict(old.settings) if old else {}
        frozen = part.task.defaults.for_frozen_backbone() if job.run.freeze else {}
        part.task.configure(merge(defaults[name], frozen, inherited, job.heads[name].settings))
        own_batch = defaults[name].get("training", {}).get("batch_tokens")
        part.batch_tokens = job.heads[name].batch_tokens or training.batch_tokens or own_batch
    kept = earlier.tasks if earlier and job.run.freeze else {}
    if job.run.freeze:
        backbone.requires_grad_(False)
    network = Network(backbone, kept | {name: part.task for name, part in data.items()})
    for name in network.tasks:
        if earlier and name in earlier.tasks:
            _inherit(network, earlier, name)
        elif name in data:
            network.head(name).initialize()
        if name in data:
            data[name].attach(backbone, network.head(name))
        else:
            network.head(name).requires_grad_(False)
    return Assembly(network.train(), data, training, {name: own.get("epochs", 10) for name, own in defaults.items()})


def _inherit(network: Network, earlier: Network, name: str) -> None:
    try:
        network.head(name).inherit(earlier.head(name))
    except ValueError as error:
        raise UserError(
            f"The settings of {name} conflict with the head that --init gives it ({error}). Leave them out, or give "
            "the new head another name."
        ) from None


def _shared_defaults(defaults: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """With several tasks, the backbone is as large as any of them wants, and dropout and the learning rate as low."""
    shared: dict[str, dict[str, Any]] = {}
    for group, base, pick in (("backbone", BackboneSettings(), max), ("training", TrainingSettings(), min)):
        names = {name for own in defaults for name in own.get(group, {})} - {"batch_tokens"}
        shared[group] = {
            name: (min if name in _FREE_SETTINGS else pick)(
                own.get(group, {}).get(name, getattr(base, name)) for own in defaults
            )
            for name in names
        }
    # Distinct words grow about as the root of a text's size, so this keeps pieces as long as each task has them alone.
    vocabulary = shared["backbone"].get("vocabulary", BackboneSettings.vocabulary)
    shared["backbone"]["vocabulary"] = round(vocabulary * len(defaults) ** 0.5)
    return shared


def _word_counts(data: Mapping[str, TaskDataModule]) -> Counter[str]:
    """Every task weighs the same, whatever its size."""
    each = [count_words(part.texts()) for part in data.values()]
    share = min(max(counts.total() for counts in each), _TOKENIZER_WORDS // len(each))
    total: Counter[str] = Counter()
    for counts in each:
        scale = share / max(counts.total(), 1)
        total.update({word: max(1, round(number * scale)) for word, number in counts.items()})
    return total


def _new_backbone(job: Job, data: Mapping[str, TaskDataModule], defaults: dict[str, Any]) -> Backbone:
    settings, counts = build(BackboneSettings, merge(defaults, job.backbone), "backbone"), _word_counts(data)
    wanted = {*counts, *map(str.lower, counts)} if job.run.embeddings else set()
    vectors = [load_vectors(source, job.run.embeddings_limit, wanted) for source in job.run.embeddings]
    return Backbone(
        Tokenizer.train(counts, settings.vocabulary, vectors, settings.piece_count, settings.splitter), settings
    )


def _inherited_backbone(job: Job, data: Mapping[str, TaskDataModule], earlier: Network) -> Backbone:
    old = earlier.backbone
    backbone = Backbone(old.tokenizer, build(BackboneSettings, asdict(old.settings) | job.backbone, "backbone"))
    backbone.load_state_dict(old.state_dict())
    for name, part in data.items():
        counts = count_words(islice(part.texts(), 20_000))
        # Pieces must recur to count, or a tokenizer of a small text would just learn all its words by heart.
        fitted = Tokenizer.train(counts, old.tokenizer.size, least=5)
        ours, best = (
            sum(
                len(pieces) * number
                for pieces, number in zip(one.pieces_of(list(counts)), counts.values(), strict=True)
            )
            for one in (old.tokenizer, fitted)
        )
        if ours >= 2 * best > 0:
            log.warning(
                f"The tokenizer of {job.run.init} breaks the text of {name} into {ours / best:.1f} times as many "
                "pieces as its own would. If this is another language, training without --init may do better."
            )
    return backbone
