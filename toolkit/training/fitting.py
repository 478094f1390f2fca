"""An assembled network's training: how long it is, and what must stay the same for it to be resumed."""

from dataclasses import asdict
from math import ceil

from toolkit.config.process import long_lived_objects_frozen
from toolkit.model.folder import checksum, tokenizer_digest
from toolkit.training.assembly import Assembly
from toolkit.training.job import Job
from toolkit.training.loop import Fitted, fit_module
from toolkit.training.module import TrainingModule
from toolkit.training.run_folder import RunFolder
from toolkit.training.schedule import Length
from toolkit.training.signals import StopSignal
from toolkit.training.trainer import Layout, step_limit

_VALIDATION_SHARE = 0.08
_ONLY_AT_THE_END = 10**9


def fit_network(folder: RunFolder[Job], parts: Assembly, layout: Layout, length: Length, stop: StopSignal) -> Fitted:
    module = TrainingModule(parts.network, asdict(parts.training))
    module.saves_vectors = False
    with long_lived_objects_frozen():
        return fit_module(module, parts.mixture, folder, length, _identity(parts, layout), stop)


def length_of(job: Job, parts: Assembly, layout: Layout) -> Length:
    mixture = parts.mixture
    mixture.setup("fit")  # before Lightning would, because the run's length depends on the batches
    epoch = ceil(sum(len(part.plan) for part in mixture.parts) / layout.batches_per_step)
    steps = step_limit(job.run.epochs, job.trainer, epoch)
    if steps is None and job.run.minutes is None:
        batches = sum(len(part.plan) * parts.epochs[name] for name, part in parts.data.items())
        steps = ceil(batches / layout.batches_per_step)

    # Validate about once an epoch, but not so often that it takes more than its share of the time.
    affordable = ceil(mixture.validation_batches() / layout.batches_per_step / _VALIDATION_SHARE)
    every = max(affordable, min(epoch, 2000), 30)
    if every >= epoch:
        every = ceil(every / epoch) * epoch
    if not any(part.is_selected_by_validation for part in mixture.parts):
        every = _ONLY_AT_THE_END
    return Length(steps, job.run.minutes and 60 * job.run.minutes, epoch, parts.training.validate_every or every)


def _identity(parts: Assembly, layout: Layout) -> dict[str, str]:
    identity = {
        f"the {split} data of {name}": digest
        for name, part in parts.data.items()
        for split, digest in part.splits.digests.items()
    }
    for name, part in parts.data.items():
        if terms := part.task.stored_state().get("terms_tsv"):
            identity[f"the terms of {name}"] = checksum(terms.encode())
    identity["the tokenizer or --embeddings"] = tokenizer_digest(parts.network.backbone.tokenizer)
    identity["the number of devices"] = str(layout.ranks)
    return identity
