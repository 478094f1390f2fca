"""The teachers of self-training: models that are trained as the student would be, on the labels alone."""

from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path

import torch

from toolkit.model.folder import holds_model
from toolkit.model.network import Network
from toolkit.training.assembly import assemble
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.fitting import fit_network, length_of
from toolkit.training.job import Job
from toolkit.training.run_folder import RunFolder
from toolkit.training.signals import StopSignal
from toolkit.training.trainer import layout_of

_SHARED_TRAINER_SETTINGS = ("precision", "deterministic")


def train_member(
    part: TaskDataModule, job: Job, earlier: Network | None, number: int, seconds: float | None, path: Path
) -> None:
    """Writes a model folder at `path`. Members differ in their seed, and share the run's splits."""
    if holds_model(path):
        return
    head = job.heads[part.name]
    device = part.device or torch.device("cpu")
    trainer = {name: value for name, value in job.trainer.items() if name in _SHARED_TRAINER_SETTINGS}
    trainer |= {"accelerator": device.type, "devices": [device.index] if device.index else 1, "strategy": "auto"}
    run = replace(job.run, seed=(job.run.seed + number + 1) % 2**32, epochs=head.teaching.epochs, minutes=None)
    job = replace(job, run=replace(run, resume=True), heads={part.name: head}, trainer=trainer)

    member = copy(part)
    member.task = deepcopy(part.task)
    member.seed = run.seed
    member.is_selected_by_validation = not part.has_little_validation
    parts = assemble(job, {part.name: member}, earlier)
    layout = layout_of(job.trainer)
    length = replace(length_of(job, parts, layout), seconds=seconds)
    (path / "checkpoints").mkdir(parents=True, exist_ok=True)
    with StopSignal() as stop:
        fit_network(RunFolder(job, path, path / "checkpoints", "member"), parts, layout, length, stop)
    if stop.number:
        raise KeyboardInterrupt
    member.task.calibrate(member.shard("val", 0, 1).records, parts.network.model().predictor(part.name))
    parts.network.write(path, None, {}, {}, overwrite=True)
