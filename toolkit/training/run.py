"""One run from start to finish: read, assemble, train, score, save."""

import gc
import json
import shlex
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from hashlib import blake2b
from math import ceil
from typing import Any

import torch
from pytorch_lightning import Trainer

from toolkit.config.process import tune_process
from toolkit.console import count, duration, log, quiet
from toolkit.data.findings import findings, survey
from toolkit.data.rows import Scores
from toolkit.data.splits import without_place
from toolkit.data.writing import write_atomically
from toolkit.errors import UserError
from toolkit.model.evaluation import evaluate
from toolkit.model.folder import ModelFolder, tokenizer_files
from toolkit.model.model import Model
from toolkit.training.assembly import Assembly, assemble, load_earlier, read_data
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.display import Display
from toolkit.training.job import Job
from toolkit.training.mixture import Mixture
from toolkit.training.module import TrainingModule
from toolkit.training.pacer import Length, Pacer
from toolkit.training.run_folder import RunFolder, is_first_rank
from toolkit.training.trainer import make_trainer, quiet_lightning

_SMALL_DATA_WORDS = 1_000_000
_VALIDATION_SHARE = 0.08


@dataclass
class Outcome:
    """`signal` is the number of the signal that stopped the run, or 0. `run` is what config.json keeps about it."""

    model: Model
    metrics: dict[str, Scores] = field(default_factory=dict)
    run: dict[str, Any] = field(default_factory=dict)
    summary: str = ""
    signal: int = 0


def train(folder: RunFolder) -> Outcome:
    job = folder.job
    tune_process()
    with ExitStack() as stack:
        stack.enter_context(quiet_lightning())
        stack.enter_context(quiet(not is_first_rank()))
        earlier = load_earlier(job)
        data = read_data(job, earlier, folder.scratch)
        for part in data.values():
            stack.callback(part.close)
            _introduce(part, job)
        parts = assemble(job, data, earlier)
        trainer = make_trainer(job.trainer, parts.training, folder.path / "logs")
        mixture = Mixture(list(data.values()), [head.weight for head in job.heads.values()], parts.training.size_power)
        module = TrainingModule(parts.network, parts.training, job.run.seed)
        pacer = Pacer(_length(job, parts, mixture, trainer.world_size), folder.checkpoint, _identity(parts, trainer))
        resumed = job.run.resume and folder.checkpoint.exists()
        finished = resumed and _restore(folder, module, pacer)
        folder.start()
        if not finished:
            _announce(module, pacer.length, trainer)
            trainer.callbacks += [pacer, Display(pacer)]  # type: ignore[attr-defined]
            gc.freeze()  # the collector would walk through all of torch's and Lightning's objects again and again
            stack.callback(gc.unfreeze)
            trainer.fit(module, mixture, ckpt_path=folder.checkpoint if resumed else None, weights_only=True)
        if not trainer.is_global_zero:
            return Outcome(parts.network.model(), signal=pacer.signal)
        parts.network.to(trainer.strategy.root_device)
        return _finish(folder, parts, module, pacer)


def _introduce(part: TaskDataModule, job: Job) -> None:
    splits = part.splits
    sizes = (
        f"{len(store):,} {split}{' (held out)' * (split in splits.held_out)}" for split, store in splits.parts.items()
    )
    log.info(f"{part.name}: {', '.join(sizes)}, from {splits.origin}")
    for line in part.task.schema.introduce(splits.parts["train"].take([0])[0], part.task.state):
        log.info(f"  {line}")
    for finding in findings(part.task, {split: survey(part.task, store) for split, store in splits.parts.items()}):
        if finding.severity == "serious":
            log.warning(f"{finding.problem} The first is at {finding.place}. {finding.remedy}")
    if splits.is_sample:
        log.info(
            "  This is a demonstration, on a few hundred model-labelled examples. For a real model, run:\n"
            f"  python -m toolkit fit --task {part.name} --train YOUR_FILE"
        )
    elif (
        not (job.run.embeddings or job.run.init) and part.task.defaults.likes_vectors and part.words < _SMALL_DATA_WORDS
    ):
        log.info(
            "  With data this small, pretrained vectors usually help: --embeddings google-bert/bert-base-uncased for "
            "English, or google-bert/bert-base-multilingual-cased for other languages."
        )


def _length(job: Job, parts: Assembly, mixture: Mixture, ranks: int) -> Length:
    epoch, epochs = mixture.epoch_steps(ranks), job.run.epochs or job.trainer.get("max_epochs")
    limits = [value for value in (epochs, job.trainer.get("max_steps")) if value is not None]
    if not all(type(value) is int and value > 0 for value in limits):
        raise UserError("--trainer.max_epochs and --trainer.max_steps must be whole numbers above 0.")
    steps = min(filter(None, [epochs and epochs * epoch, job.trainer.get("max_steps")]), default=None)
    if steps is None and job.run.minutes is None:
        steps = ceil(sum(len(part.plan) * parts.epochs[name] for name, part in parts.data.items()) / ranks)
    every = max(ceil(mixture.validation_steps() / ranks / _VALIDATION_SHARE), min(epoch, 2000), 30)
    every = parts.training.validate_every or (ceil(every / epoch) * epoch if every >= epoch else every)
    return Length(steps, job.run.minutes and 60 * job.run.minutes, epoch, every)


def _identity(parts: Assembly, trainer: Trainer) -> dict[str, str]:
    identity = {
        f"the {split} data of {name}": digest
        for name, part in parts.data.items()
        for split, digest in part.splits.digests.items()
    }
    files = tokenizer_files(parts.network.backbone.tokenizer)
    digest = blake2b(b"".join(content for name, content in files.items() if name.endswith(".json"))).hexdigest()
    return identity | {"the tokenizer or --embeddings": digest, "the number of devices": str(trainer.world_size)}


def _restore(folder: RunFolder, module: TrainingModule, pacer: Pacer) -> bool:
    """Whether the stored run has nothing left to train."""
    try:
        checkpoint = torch.load(folder.checkpoint, "cpu", weights_only=True)
    except Exception as error:  # torch raises whatever its zip reader and unpickler do
        raise UserError(
            f"{folder.checkpoint} is damaged ({error!r:.100}). Delete it to resume from the start."
        ) from None
    pacer.restore(checkpoint)
    # The image cache was just filled from the new weights, and the checkpoint would bring back the old ones.
    frozen = {name: weight for name, weight in module.named_parameters() if not weight.requires_grad}
    if not all(torch.equal(weight, checkpoint["state_dict"].get(name, weight)) for name, weight in frozen.items()):
        raise UserError(
            "Can't resume: the frozen weights of --cnn.weights or --init changed since the run began. Put them back "
            "as they were, or start again without --resume."
        )
    module.on_load_checkpoint(checkpoint)
    if folder.extended:
        pacer.stopped_early = False
    if pacer.stopped_early or pacer.length.fraction(module.steps, pacer.seconds) >= 1:
        log.info("This run has finished. A larger --epochs or --minutes extends it.")
        module.on_fit_end()
        return True
    log.info(f"Resuming at step {module.steps:,}.")
    return False


def _announce(module: TrainingModule, length: Length, trainer: Trainer) -> None:
    weights = module.network.trainable_weights
    limits = [count(round(length.steps / length.epoch_steps) or 1, "epoch")] if length.steps else []
    limits += [duration(length.seconds)] if length.seconds else []
    precision = "bf16" if "bf16" in trainer.precision else "fp32" if "32" in trainer.precision else trainer.precision
    device = f"{trainer.world_size} x " * (trainer.world_size > 1) + trainer.strategy.root_device.type
    log.info(f"Training {weights:,} weights for {' or '.join(limits)}, on {device} in {precision}.")


def _finish(folder: RunFolder, parts: Assembly, module: TrainingModule, pacer: Pacer) -> Outcome:
    if module.diverged:
        problem = f"The loss turned NaN at step {module.steps:,}"
        if not module.best:
            raise UserError(f"{problem}, before any validation. Lower --training.learning-rate.")
        log.warning(f"{problem}. The best weights are kept; a lower --training.learning-rate should avoid this.")
    elif pacer.stopped_early:
        log.info(f"Stopped early: no better score in {count(module.stale, 'validation')}.")
    model = parts.network.model()
    outcome = Outcome(model, signal=pacer.signal)
    outcome.run = {
        "seed": folder.job.run.seed,
        "steps": module.steps,
        "epochs": round(module.steps / pacer.length.epoch_steps, 2),
        "seconds": round(pacer.seconds, 1),
        "training": asdict(parts.training),
        "history": [entry | {"losses": _finite(entry["losses"])} for entry in module.history],
        "heads": {},
    }
    _keep_frozen_heads(folder.job, parts, outcome)
    tables = []
    for name, part in parts.data.items():
        facts = {
            "data": part.splits.origin,
            "records": len(part.splits.parts["train"]),
            "batch_tokens": part.batch_tokens,
        }
        outcome.run["heads"][name] = facts
        _write_held_out(folder, part)
        if not pacer.signal:
            part.task.calibrate(part.shard("val", 0, 1).records, model.predictor(name))
            split = "test" if "test" in part.splits.parts and not folder.job.run.skip_test else "val"
            facts["scored_on"], gold = {"val": "validation"}.get(split, split), list(part.splits.parts[split])
            result = evaluate(model, name, gold)
            outcome.metrics[name] = result.scores
            tables.append(result.table(f"{name}, {facts['scored_on']}"))
    outcome.summary = "\n\n".join(tables)
    parts.network.save(folder.path, outcome.metrics, outcome.run, overwrite=True)
    path = shlex.quote(str(folder.path))
    if pacer.signal:
        log.warning(
            f"Stopped. {path} holds the best model so far. Go on with: python -m toolkit fit --resume --out {path}"
        )
    else:
        log.info(f"Saved to {path}. Try it: python -m toolkit predict {path} --input FILE")
    return outcome


def _finite(losses: dict[str, float]) -> dict[str, float]:
    return {name: loss for name, loss in losses.items() if abs(loss) < float("inf")}


def _keep_frozen_heads(job: Job, parts: Assembly, outcome: Outcome) -> None:
    """Heads that `--freeze` carries over predict as before, so their scores still hold."""
    if job.run.freeze and job.run.init:
        earlier = ModelFolder(job.run.init)
        kept = parts.network.tasks.keys() - parts.data.keys()
        outcome.metrics |= {name: scores for name, scores in earlier.metrics().items() if name in kept}
        facts = earlier.config.get("run", {}).get("heads", {})
        outcome.run["heads"] |= {name: own for name, own in facts.items() if name in kept}


def _write_held_out(folder: RunFolder, part: TaskDataModule) -> None:
    for split in part.splits.held_out:
        file = folder.path / "held-out" / f"{part.name}.{split}.jsonl"
        records = (part.task.reader.relocate(without_place(record), file.parent) for record in part.splits.parts[split])
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        write_atomically(file, lines.encode("utf-8", "backslashreplace"))
