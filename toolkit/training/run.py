"""One run of `fit` from start to finish: read, teach, assemble, train, save, score."""

from contextlib import ExitStack
from dataclasses import replace
from time import monotonic

import torch

from toolkit.console import log, quiet
from toolkit.training.advice import introduce
from toolkit.training.assembly import assemble, drop_leaks, load_earlier, read_data
from toolkit.training.finishing import save_unscored, score_and_save
from toolkit.training.fitting import fit_network, length_of
from toolkit.training.job import Job
from toolkit.training.migration import with_backbone_it_began_with
from toolkit.training.outcome import Outcome
from toolkit.training.run_folder import RunFolder
from toolkit.training.signals import StopSignal
from toolkit.training.starting import with_chosen_backbone
from toolkit.training.teachers.teach import check_timing, teach
from toolkit.training.trainer import layout_of, quiet_lightning


def train(folder: RunFolder[Job]) -> Outcome:
    job = folder.job
    started = monotonic()
    with ExitStack() as stack:
        stack.enter_context(quiet_lightning())
        stack.enter_context(quiet(not folder.is_first_rank))
        stack.enter_context(torch.random.fork_rng([]))  # the caller's generator stays as it is
        layout = layout_of(job.trainer)
        check_timing(job, layout.ranks)

        # Read the data, and have the teachers add to it.
        job = folder.job = with_backbone_it_began_with(folder)
        earlier = load_earlier(job)
        data = read_data(job, earlier, folder.scratch)
        for part in data.values():
            stack.callback(part.close)
            part.device = layout.device
            if part.gold is not None:
                introduce(part)
        has_labels = all(part.gold is not None for part in data.values())
        if job.chooses_backbone and has_labels:  # now, since self-training starts from it too
            job = folder.job = with_chosen_backbone(folder, data)
            earlier = load_earlier(job)
        taught, seconds = teach(folder, data, earlier, started)
        for part in data.values():
            if part.gold is None:
                introduce(part)
        if job.chooses_backbone and not has_labels:
            job = folder.job = with_chosen_backbone(folder, data)
            earlier = load_earlier(job)
        if len(data) > 1:
            drop_leaks(data)

        # Train the network that suits it, and save before a signal can get through.
        parts = assemble(job, data, earlier)
        length = replace(length_of(job, parts, layout), seconds=seconds)
        with StopSignal() as stop:
            fitted = fit_network(folder, parts, layout, length, stop)
            outcome = Outcome(parts.network.model(), run=fitted.facts)
            if job.trainer.get("fast_dev_run"):
                log.info("Training and validation both work. With --trainer.fast_dev_run, no model is written.")
                return outcome
            if fitted.trainer.is_global_zero:
                save_unscored(folder, parts, taught, outcome, bool(stop.number))
        outcome.signal = stop.number

        if fitted.trainer.is_global_zero and not outcome.signal:
            parts.network.to(layout.device)
            score_and_save(folder, parts, taught, outcome)
        return outcome
