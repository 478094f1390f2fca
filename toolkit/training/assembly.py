"""From a job and its data to the network that will be trained."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toolkit.config.groups import BackboneSettings, RunOptions, TrainingSettings
from toolkit.config.settings import build, flag, merge
from toolkit.console import count, log
from toolkit.data.embeddings import load_vectors
from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.model.network import Network
from toolkit.model.shipped import model_folder
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import WordCounts, count_words
from toolkit.text.words import scored_words
from toolkit.training.datamodule import TaskDataModule, data_module_class
from toolkit.training.heads import network_for
from toolkit.training.job import FREE_SETTINGS, Job, Options
from toolkit.training.mixture import Mixture

_SHORTEST_LEAK = 3
_TOKENIZER_WORDS = 5_000_000


@dataclass
class Assembly:
    network: Network
    data: dict[str, TaskDataModule]
    mixture: Mixture
    training: TrainingSettings
    #: How many epochs suit each head's data.
    epochs: dict[str, int]
    is_pretrained: bool


def read_data(job: Job, earlier: Network | None, scratch: Path) -> dict[str, TaskDataModule]:
    data = {}
    for name, head in job.heads.items():
        old = earlier.tasks.get(name) if earlier else None
        if old is not None and type(old) is not head.kind:
            raise UserError(f"The head {name} of {job.run.init} does another task. Give the new one another name.")
        task = head.kind(state=old.stored_state() if old else None)
        data[name] = data_module_class(task)(
            task, name, job.run.seed, folder=scratch, needs_labels=not head.teachers.text, **asdict(head.data)
        )
    return data


def drop_leaks(data: Mapping[str, TaskDataModule]) -> None:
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
    folder = model_folder(job.run.init)
    check_init(folder.backbone_settings(), job.backbone, job.run)
    return Network.load(folder, job.run.trust_code)


def check_init(stored: BackboneSettings, given: Options, run: RunOptions) -> None:
    if run.embeddings:
        raise UserError("--init keeps its model's vectors, so --embeddings conflicts with it. Leave one out.")
    asked = build(BackboneSettings, given, "backbone")
    for name in given:
        kept = getattr(stored, name)
        if name not in FREE_SETTINGS and kept != getattr(asked, name):
            raise UserError(f"{flag('backbone.' + name)} conflicts with --init, whose model has {kept}. Leave it out.")


def assemble(job: Job, data: dict[str, TaskDataModule], earlier: Network | None) -> Assembly:
    has_vectors = bool(job.run.embeddings or (earlier and earlier.backbone.tokenizer.vectors))
    is_pretrained = bool(job.run.init and model_folder(job.run.init).is_pretrained)
    defaults = {name: part.defaults(has_vectors, is_pretrained) for name, part in data.items()}
    shared = _shared_defaults(list(defaults.values()))
    torch.default_generator.manual_seed(job.run.seed)
    if earlier:
        # A backbone fresh from pretraining has the little dropout that suits endless text.
        is_fresh = is_pretrained and not earlier.tasks
        dropout = {name: shared["backbone"].get(name, getattr(BackboneSettings, name)) for name in FREE_SETTINGS}
        backbone = _inherited_backbone(job, data, earlier, dropout if is_fresh else {})
    else:
        backbone = _new_backbone(job, data, shared["backbone"])
    training = build(TrainingSettings, merge(shared["training"], job.training), "training")

    for name, part in data.items():
        old = earlier.tasks.get(name) if earlier else None
        inherited = asdict(old.settings) if old else {}
        frozen = part.task.defaults.for_frozen_backbone(is_pretrained) if job.run.freeze else {}
        joint = part.task.defaults.for_shared_backbone() if len(data) > 1 and training.own_layers else {}
        part.task.configure(merge(defaults[name], joint, frozen, inherited, job.heads[name].settings))
        if is_pretrained and part.has_little_validation:
            part.is_selected_by_validation = False
        own_batch = defaults[name].get("training", {}).get("batch_tokens")
        part.batch_tokens = job.heads[name].batch_tokens or training.batch_tokens or own_batch
    network = network_for(backbone, list(data.values()), earlier, job.run.freeze)
    epochs = {name: own.get("epochs", 10) for name, own in defaults.items()}
    mixture = Mixture(list(data.values()), [job.heads[name].weight for name in data], training.size_power)
    return Assembly(network, data, mixture, training, epochs, is_pretrained)


def _shared_defaults(defaults: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """With several tasks, the backbone is as large as any of them wants, and dropout and the learning rate as low."""
    shared: dict[str, dict[str, Any]] = {}
    for group, base, pick in (("backbone", BackboneSettings(), max), ("training", TrainingSettings(), min)):
        names = {name for own in defaults for name in own.get(group, {})} - {"batch_tokens"}
        shared[group] = {
            name: (min if name in FREE_SETTINGS else pick)(
                own.get(group, {}).get(name, getattr(base, name)) for own in defaults
            )
            for name in names
        }
    # Distinct words grow about as the root of a text's size, so this keeps pieces as long as each task has them alone.
    vocabulary = shared["backbone"].get("vocabulary", BackboneSettings.vocabulary)
    shared["backbone"]["vocabulary"] = round(vocabulary * len(defaults) ** 0.5)
    return shared


def _word_counts(data: Mapping[str, TaskDataModule], folds: bool) -> WordCounts:
    """Every task weighs the same, whatever its size."""
    each = [count_words(map(part.task.schema.texts, part.splits.parts["train"]), folds) for part in data.values()]
    share = min(max(counts.times.total() for counts in each), _TOKENIZER_WORDS // len(each))
    total = WordCounts()
    for counts in each:
        scale = share / max(counts.times.total(), 1)
        total.times.update({word: max(1, round(number * scale)) for word, number in counts.times.items()})
        for word, owners in counts.records.items():
            total.records.setdefault(word, []).extend(owners)
    return total


def _new_backbone(job: Job, data: Mapping[str, TaskDataModule], defaults: dict[str, Any]) -> Backbone:
    settings = build(BackboneSettings, merge(defaults, job.backbone), "backbone")
    counts = _word_counts(data, settings.fold)
    wanted = {*counts.times, *map(str.lower, counts.times)} if job.run.embeddings else set()
    vectors = [load_vectors(source, job.run.embeddings_limit, wanted) for source in job.run.embeddings]
    return Backbone(Tokenizer.train(counts, settings, vectors), settings)


def reconfigured(old: Backbone, changes: Options) -> Backbone:
    """The same weights, under settings that change none of them. A layer that is added starts as the identity."""
    backbone = Backbone(old.tokenizer, build(BackboneSettings, asdict(old.settings) | changes, "backbone"))
    backbone.load_state_dict(backbone.state_dict() | old.state_dict())
    return backbone


def _inherited_backbone(job: Job, data: Mapping[str, TaskDataModule], earlier: Network, dropout: Options) -> Backbone:
    old = earlier.backbone
    backbone = reconfigured(old, dropout | job.backbone)
    # A pretrained table holds the words that pieces would break up, and `--init auto` has weighed that already.
    for name, part in () if job.chooses_backbone else data.items():
        counts = count_words(islice(part.texts(), 20_000))
        fitted = Tokenizer.train(counts, replace(old.settings, piece_count=None))
        ours = _piece_count(old.tokenizer, counts.times)
        best = _piece_count(fitted, counts.times)
        if ours >= 2 * best > 0:
            log.warning(
                f"The tokenizer of {job.run.init} breaks the text of {name} into {ours / best:.1f} times as many "
                "pieces as its own would. If this is another language, --init auto may do better."
            )
    return backbone


def _piece_count(tokenizer: Tokenizer, counts: Counter[str]) -> int:
    pieces = tokenizer.pieces_of(list(counts))
    return sum(len(own) * number for own, number in zip(pieces, counts.values(), strict=True))
