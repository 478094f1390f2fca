"""`fit`, from top to bottom: read, label, build, train, calibrate, score, save."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from safetensors import numpy as safetensors

from toolkit.config.groups import TrainingSettings
from toolkit.config.process import torch_threads
from toolkit.config.settings import build, without_folders
from toolkit.console import count, log
from toolkit.data.splits import Splits, read_splits
from toolkit.distillation.budget import Budget
from toolkit.distillation.cache import TeacherCache
from toolkit.distillation.choosing import Student, files_version
from toolkit.distillation.distill import Distilled, comparison_table, distill, side_by_side
from toolkit.errors import UserError
from toolkit.io.rows import Scores
from toolkit.io.writing import cache_folder
from toolkit.model.card import predict_command
from toolkit.model.evaluation import evaluate
from toolkit.model.folder import checksum, holds_model, model_folder, model_path, tokenizer_digest
from toolkit.model.model import Model
from toolkit.model.network import Network
from toolkit.model.weights import copy_weights, distinct_weights
from toolkit.task import Calibrates, Task
from toolkit.text.words import scored_words
from toolkit.training.advice import introduce, warn_if_no_better_than_baseline
from toolkit.training.building import backbone_for, network_for
from toolkit.training.callbacks.stopping import StopSignal
from toolkit.training.datamodule import Mixture, data_module_class, prepare_task, with_described_labels
from toolkit.training.held_out import write_held_out
from toolkit.training.module import TrainingModule
from toolkit.training.optim import Length
from toolkit.training.options import FitConfig, as_files, resolve, with_config, with_defaults
from toolkit.training.run_folder import RunFolder, open_run
from toolkit.training.starting import new_task, starting_model, with_chosen_backbone
from toolkit.training.trainer import Layout, fit_module, layout_of, quiet_run, step_limit

Tasks = dict[str, Task]
Data = dict[str, Splits]

_SHORTEST_LEAK = 3
_VALIDATION_SHARE = 0.08
_ONLY_AT_THE_END = 10**9


class Outcome(NamedTuple):
    """`facts` is what config.json keeps of the run. `signal` is the number of the one that stopped it, or 0."""

    model: Model
    facts: dict[str, Any]
    metrics: dict[str, Scores]
    summary: str = ""
    signal: int = 0


def fit(task: str | type[Task] | Sequence[str | type[Task]] | None = None, **options: Any) -> Model:
    """Train a model and write its folder. `options` are those of the `fit` command, with a dict for each group."""
    written: list[Path] = []
    with torch_threads(options.pop("threads", None)):
        try:
            flags = as_files({"task": task, **options}, cache_folder() / "data", written)
            with open_run(with_config(flags), resolve) as (config, folder):
                outcome = run(config, folder)
        except UserError:
            _delete(written)
            raise
    log.info(outcome.summary)
    if outcome.signal:
        raise KeyboardInterrupt
    _delete(written)  # a stopped run keeps them, to be resumed from
    return outcome.model


def _delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)


def run(config: FitConfig, folder: RunFolder) -> Outcome:
    started = monotonic()
    with quiet_run(folder), ExitStack() as cleanup:
        layout = layout_of(config.trainer)

        # Read the data. Self-training starts from a backbone too, so where there are labels it is chosen now.
        start = starting_model(config.run, config.backbone)
        tasks = {name: new_task(name, config, start) for name in config.heads}
        data = {name: _read(name, task, config, folder) for name, task in tasks.items()}
        config = with_chosen_backbone(config, tasks, data, folder)

        # Label the raw inputs. Their records join the train splits.
        distilled, seconds = _label(config, tasks, data, folder, layout, started)
        data |= {name: own.splits for name, own in distilled.items()}
        data = _without_leaks(
            tasks, {name: _with_labels(name, tasks[name], data[name], config, folder) for name in tasks}
        )
        config = with_chosen_backbone(config, tasks, data, folder)

        # Build the network that suits the data.
        config, network, batches = _build(config, tasks, data, folder, layout)
        cleanup.callback(batches.close)
        _take_head_start(config, network, distilled)

        with StopSignal() as stop:
            # Train it.
            facts = _train(config, network, batches, folder, layout, seconds, stop)
            outcome = Outcome(network.model(), facts, {}, signal=stop.number)
            if not folder.keeps_model:
                return outcome
            if facts.get("stopped") and folder.holds_finished_model():
                folder.tell_stopped("fit", "the earlier model, untouched")
                return outcome
            metrics = _describe(config, network, batches, distilled, facts)

            # Calibrate and score it, on the runtime that `load` will use. Whatever happens meanwhile, save it.
            model = outcome.model
            native = None
            tables = []
            try:
                with stop.interrupting():
                    model, native = network.to(layout.device).fastest_model()
                    for name in () if stop.number else tasks:
                        _calibrate(model, name, data[name])
                        metrics[name], shown = _score(model, name, data[name], distilled.get(name), config, facts)
                        tables += shown
            finally:
                facts["held_out"] = write_held_out(folder.path, config, tasks, data)
                written = network.write(folder.path, native, metrics, facts, overwrite=True)

        if stop.number:
            folder.tell_stopped("fit", "the best model so far, not yet calibrated or scored")
        else:
            log.info(f"Saved to {folder.path}. Try it: {predict_command(str(folder.path), written)}")
        return Outcome(model, facts, metrics, "\n\n".join(tables), stop.number)


# Read.


def _read(name: str, task: Task, config: FitConfig, folder: RunFolder) -> Splits:
    head = config.heads[name]
    scratch = folder.scratch / f"data-{name}"
    scratch.mkdir()
    splits = read_splits(task, head.data, config.run.seed, scratch, needs_train=not head.teachers.text)
    if splits.gold is not None:
        prepare_task(task, splits, head.data)
        introduce(name, task, splits)
    return splits


def _with_labels(name: str, task: Task, splits: Splits, config: FitConfig, folder: RunFolder) -> Splits:
    options = config.heads[name].data
    described = with_described_labels(task, splits, options, folder.scratch / f"described-{name}.arrow")
    if described is not splits:
        prepare_task(task, described, options)
    return described


def _without_leaks(tasks: Tasks, data: Data) -> Data:
    """What one head writes as its test answer, no other head may be trained on: Multi30k holds Flickr8k's captions."""

    def keys(texts: Iterable[str]) -> set[str]:
        return {" ".join(words) for words in map(scored_words, texts) if len(words) >= _SHORTEST_LEAK}

    kept = dict(data)
    for name, splits in data.items():
        tested = ((other, record) for other in data if other != name for record in data[other].parts.get("test", ()))
        if hidden := keys(text for other, record in tested for text in tasks[other].schema.written(record)):
            train = splits.parts["train"]
            leaks = np.array([bool(hidden & keys(tasks[name].schema.texts(record))) for record in train])
            if leaks.any() and not leaks.all():
                skipped = count(int(leaks.sum()), "record")
                log.warning(f"{skipped} of {name}: skipped, as another task's test split has the text.")
                kept[name] = replace(splits, parts=splits.parts | {"train": train.select(~leaks)})
    return kept


# Label.


def _label(
    config: FitConfig, tasks: Tasks, data: Data, folder: RunFolder, layout: Layout, started: float
) -> tuple[dict[str, Distilled], float | None]:
    """For each head that has raw inputs or a teacher. Also the seconds of `--minutes` that are left for training."""
    budget = Budget(config.run.minutes)
    taught = [name for name, head in config.heads.items() if head.is_taught]
    if not taught:
        return {}, budget.seconds
    if layout.ranks > 1 and budget.seconds:
        raise UserError("Several devices can't share --minutes with a teacher. Use --epochs, or one device.")

    # A resumed run may have been given more minutes, and must still come to the same labels.
    notes = TeacherCache(folder.cache)
    clock = notes.recall("teaching") or {"allowed": budget.for_teachers(1 / len(taught))}
    distilled = {}
    for name in taught:
        student = _student(name, config, tasks[name], data[name], layout)
        try:
            distilled[name] = distill(student, folder.scratch, clock["allowed"])
        except KeyboardInterrupt:
            folder.tell_stopped("fit", "no new model yet, but the teacher's work so far is kept")
            raise
        prepare_task(tasks[name], distilled[name].splits, student.data)
        if data[name].gold is None:
            introduce(name, tasks[name], distilled[name].splits)
    clock.setdefault("spent", monotonic() - started)
    if folder.keeps_model:
        folder.start()
        notes.note("teaching", clock)
    return distilled, budget.for_student(clock["spent"])


def _student(name: str, config: FitConfig, task: Task, splits: Splits, layout: Layout) -> Student:
    head = config.heads[name]
    options = config.run
    start = options.init and files_version(model_path(options.init))
    vectors = [files_version(Path(source)) if Path(source).exists() else source for source in options.embeddings]
    return Student(
        name=name,
        distillation=data_module_class(task).distillation_kind(task),
        splits=splits,
        data=head.data,
        teachers=head.teachers,
        settings=head.distillation,
        run=options,
        device=layout.device,
        task_settings=head.settings,
        recipe=[config.backbone, config.training, start, options.freeze, vectors, options.embeddings_limit],
        train_like_it=partial(_train_teacher, name, config, task, splits, layout),
    )


def _train_teacher(
    name: str,
    config: FitConfig,
    task: Task,
    splits: Splits,
    shared: Layout,
    number: int,
    seconds: float | None,
    out: Path,
) -> None:
    """A teacher of self-training: trained as its student would be, but on the labels alone and with its own seed."""
    if holds_model(out):
        return
    head = config.heads[name]
    device = shared.device
    trainer = {setting: config.trainer[setting] for setting in config.trainer.keys() & {"precision", "deterministic"}}
    trainer |= {"accelerator": device.type, "devices": [device.index] if device.index else 1, "strategy": "auto"}
    seed = (config.run.seed + number + 1) % 2**32
    options = replace(config.run, seed=seed, epochs=head.distillation.epochs, minutes=None, resume=True)
    config = replace(config, run=options, heads={name: head}, trainer=trainer)
    folder = RunFolder(out, out / "checkpoints", "teacher")
    folder.scratch.mkdir(parents=True, exist_ok=True)
    layout = layout_of(trainer)

    config, network, batches = _build(config, {name: deepcopy(task)}, {name: splits}, folder, layout)
    with StopSignal() as stop:
        _train(config, network, batches, folder, layout, seconds, stop)
    batches.close()
    if stop.number:
        raise KeyboardInterrupt
    _calibrate(network.model(), name, splits)
    network.write(out, None, {}, {}, overwrite=True)


# Build.


def _build(
    config: FitConfig, tasks: Tasks, data: Data, folder: RunFolder, layout: Layout
) -> tuple[FitConfig, Network, Mixture]:
    """The config with every default filled in, the network, and the batches that train it."""
    start = starting_model(config.run, config.backbone)
    config = with_defaults(config, tasks, {name: data[name].workload(tasks[name].schema) for name in tasks}, start)
    parts = []
    for name, task in tasks.items():
        head = config.heads[name]
        task.configure(head.settings)
        given: dict[str, Any] = {"splits": data[name], "folder": folder.scratch, "device": layout.device}
        parts.append(data_module_class(task)(task, name, config.run.seed, head.batch_tokens, **given))

    earlier = Network.load(start, config.run.trust_code) if start else None
    network = network_for(backbone_for(config, parts, earlier), parts, earlier, config.run.freeze)
    size_power = build(TrainingSettings, config.training, "training").size_power
    return config, network, Mixture(parts, [head.weight for head in config.heads.values()], size_power)


def _take_head_start(config: FitConfig, network: Network, distilled: dict[str, Distilled]) -> None:
    """It needs the teacher's tokenizer, which is that of `--init`, and the teacher's shape."""
    (first, *others) = config.heads
    if config.run.init and not others and first in distilled and (file := distilled[first].head_start):
        stored = safetensors.load_file(file)
        shapes = {name: array.shape for name, array in stored.items()}
        if all(shapes.get(name) == own.shape for name, own in distinct_weights(network).items()):
            copy_weights(network, stored)


# Train.


def _train(
    config: FitConfig,
    network: Network,
    batches: Mixture,
    folder: RunFolder,
    layout: Layout,
    seconds: float | None,
    stop: StopSignal,
) -> dict[str, Any]:
    module = TrainingModule(network, config.training, saves_vectors=False)
    length = _length(config, module.settings, batches, layout, seconds)

    # What a resumed run must find unchanged.
    identity = {"the tokenizer or --embeddings": tokenizer_digest(network.backbone.tokenizer)}
    identity["the number of devices"] = str(layout.ranks)
    for part in batches.parts:
        identity |= {f"the {split} data of {part.name}": digest for split, digest in part.splits.digests.items()}
        for key, file in part.task.state_files.items():
            if text := part.task.stored_state()[key]:
                identity[f"the {Path(file).stem} of {part.name}"] = checksum(text.encode())
    return fit_module(module, batches, config.run, config.trainer, folder, length, identity, stop)


def _length(
    config: FitConfig, settings: TrainingSettings, batches: Mixture, layout: Layout, seconds: float | None
) -> Length:
    batches.setup("fit")  # before Lightning would, because the run's length depends on the batches
    epoch = ceil(sum(len(part.plan) for part in batches.parts) / layout.batches_per_step)
    steps = step_limit(config.run.epochs, config.trainer, epoch)
    if steps is None and config.run.minutes is None:
        usual = sum(len(part.plan) * config.heads[part.name].usual_epochs for part in batches.parts)
        steps = ceil(usual / layout.batches_per_step)

    # Validate about once an epoch, but not so often that it takes more than its share of the time.
    affordable = ceil(batches.validation_batches() / layout.batches_per_step / _VALIDATION_SHARE)
    every = max(affordable, min(epoch, 2000), 30)
    if every >= epoch:
        every = ceil(every / epoch) * epoch
    if all(head.keeps_last_weights for head in config.heads.values()):
        every = _ONLY_AT_THE_END
    return Length(steps, seconds, epoch, settings.validate_every or every)


# Calibrate, score and save.


def _calibrate(model: Model, name: str, splits: Splits) -> None:
    task = model.tasks[name]
    if isinstance(task, Calibrates):
        task.calibrate(splits.parts["val"].sample(task.validation.records), model.predictor(name))


def _score(
    model: Model, name: str, splits: Splits, distilled: Distilled | None, config: FitConfig, facts: dict[str, Any]
) -> tuple[Scores, list[str]]:
    """One head's scores, and the tables that show them. `facts` learns what they were measured on."""
    split = "test" if "test" in splits.parts and not config.run.skip_test else "val"
    is_agreement = splits.gold is None and split in splits.held_out
    shown = "agreement" if is_agreement else {"val": "validation", "test": "test"}[split]
    result = evaluate(model, name, list(splits.parts[split]))
    facts["heads"][name]["scored_on"] = shown
    tables = [result.table(f"{name}, {shown}")]

    if distilled and distilled.teacher_score:
        distilled.facts["comparison"] = side_by_side(distilled.teacher_score, model, name, result.gold)
        tables.append(comparison_table(distilled.facts, f"{name}, {shown}", len(result.gold)))
    if distilled and is_agreement:
        tables.append(
            f"These scores are agreement with {distilled.facts['teacher']}, on text that was held out. For accuracy, "
            "give labelled records with --test."
        )
    else:
        warn_if_no_better_than_baseline(name, splits, result, bool(config.run.minutes), facts["steps"])
    return result.scores, tables


def _describe(
    config: FitConfig, network: Network, batches: Mixture, distilled: dict[str, Distilled], facts: dict[str, Any]
) -> dict[str, Scores]:
    """Adds to `facts` where the model comes from. Gives the scores of the heads that `--freeze` carries over."""
    start = model_folder(config.run.init) if config.run.init else None
    kept = [name for name in network.tasks if name not in config.heads]
    facts["pretrained"] = bool(start and start.is_pretrained)
    facts["heads"] = {}
    metrics = {}
    if start and config.run.init:
        facts["init"] = without_folders(config.run.init)
        facts["heads"] = {name: own for name, own in start.run_facts().get("heads", {}).items() if name in kept}
        metrics = {name: scores for name, scores in start.metrics().items() if name in kept}
    for part in batches.parts:
        own = part.splits.gold if part.name in distilled else part.splits.parts["train"]
        described = {"data": part.splits.origin, "records": len(own or ()), "batch_tokens": part.batch_tokens}
        facts["heads"][part.name] = described | (
            {"teaching": distilled[part.name].facts} if part.name in distilled else {}
        )
    return metrics
