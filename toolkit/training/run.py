"""One run of `fit` from start to finish: read, assemble, train, save, score."""

from contextlib import ExitStack
from dataclasses import asdict
from math import ceil

import torch

from toolkit.config.process import long_lived_objects_frozen
from toolkit.console import log, quiet
from toolkit.model.folder import checksum, tokenizer_digest
from toolkit.training.advice import introduce
from toolkit.training.assembly import Assembly, assemble, load_earlier, read_data
from toolkit.training.finishing import save_unscored, score_and_save
from toolkit.training.job import Job
from toolkit.training.loop import fit_module
from toolkit.training.mixture import Mixture
from toolkit.training.module import TrainingModule
from toolkit.training.outcome import Outcome
from toolkit.training.run_folder import RunFolder, is_first_rank
from toolkit.training.schedule import Length
from toolkit.training.signals import StopSignal
from toolkit.training.trainer import Layout, layout_of, quiet_lightning, step_limit

_VALIDATION_SHARE = 0.08


def train(folder: RunFolder[Job]) -> Outcome:
    job = folder.job
    with ExitStack() as stack:
        stack.enter_context(quiet_lightning())
        stack.enter_context(quiet(not is_first_rank()))
        stack.enter_context(torch.random.fork_rng([]))  # the caller's generator stays as it is
        layout = layout_of(job.trainer)

        # Read the data, and build the network that suits it.
        earlier = load_earlier(job)
        data = read_data(job, earlier, folder.scratch)
        for part in data.values():
            stack.callback(part.close)
            part.device = layout.device
            introduce(part, job)
        parts = assemble(job, data, earlier)
        module = TrainingModule(parts.network, asdict(parts.training))
        module.saves_vectors = False
        mixture = Mixture(list(data.values()), [head.weight for head in job.heads.values()], parts.training.size_power)
        mixture.setup("fit")  # before Lightning would, because the run's length depends on the batches

        # Train, and save before a signal can get through.
        with StopSignal() as stop, long_lived_objects_frozen():
            fitted = fit_module(
                module, mixture, folder, _length(job, parts, mixture, layout), _identity(parts, layout), stop
            )
            outcome = Outcome(parts.network.model(), run=fitted.facts)
            if job.trainer.get("fast_dev_run"):
                log.info("Training and validation both work. With --trainer.fast_dev_run, no model is written.")
                return outcome
            if fitted.trainer.is_global_zero:
                save_unscored(folder, parts, outcome, bool(stop.number))
        outcome.signal = stop.number

        if fitted.trainer.is_global_zero and not outcome.signal:
            parts.network.to(layout.device)
            score_and_save(folder, parts, outcome)
        return outcome


def _length(job: Job, parts: Assembly, mixture: Mixture, layout: Layout) -> Length:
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
