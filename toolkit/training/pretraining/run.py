"""One run of `pretrain` from start to finish: read, let the teacher read, train, save."""

import shlex
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from time import sleep
from typing import Any

import torch

from toolkit.config.groups import BackboneSettings, TrainingSettings
from toolkit.config.process import long_lived_objects_frozen
from toolkit.config.settings import build, merge
from toolkit.config.threads import thread_limit
from toolkit.console import duration, log, quiet
from toolkit.model.backbone import Backbone
from toolkit.model.folder import describe, tokenizer_digest
from toolkit.model.network import Network
from toolkit.model.shipped import starting_folder
from toolkit.model.weights import save_model
from toolkit.training.assembly import check_init
from toolkit.training.loop import fit_module
from toolkit.training.outcome import Outcome
from toolkit.training.pretraining.corpus import Corpus
from toolkit.training.pretraining.datamodule import Batches, PretrainingDataModule
from toolkit.training.pretraining.heads import PretrainingHeads
from toolkit.training.pretraining.job import PretrainingJob, PretrainingSettings
from toolkit.training.pretraining.module import HEAD, PretrainingModule
from toolkit.training.pretraining.stored import Pretrained, read_pretrained
from toolkit.training.pretraining.student import continued_backbone, defaults_for, new_backbone
from toolkit.training.pretraining.teacher import Teacher, chosen_layers
from toolkit.training.pretraining.teacher_pass import Pass, StateCache, check_disk, run_pass
from toolkit.training.pretraining.texts import paragraphs
from toolkit.training.run_folder import RunFolder, is_first_rank
from toolkit.training.schedule import Length
from toolkit.training.signals import StopSignal
from toolkit.training.trainer import Layout, layout_of, quiet_lightning, step_limit

Folder = RunFolder[PretrainingJob]
_TEACHERS_SHARE = 0.6  # of --minutes, at most


def train(folder: Folder) -> Outcome:
    job = folder.job
    with ExitStack() as stack:
        stack.enter_context(quiet_lightning())
        stack.enter_context(quiet(not is_first_rank()))
        stack.enter_context(torch.random.fork_rng([]))  # the caller's generator stays as it is
        layout = layout_of(job.trainer)
        earlier, stored = _starting_point(job)

        # Read the text, and build the backbone that suits it.
        splitter = (earlier.settings if earlier else build(BackboneSettings, job.backbone)).splitter
        corpus = Corpus(paragraphs(job.source), splitter, job.run.seed, folder.scratch / "passages.arrow")
        log.info(f"{corpus.words:,} words in {len(corpus):,} passages.")
        torch.default_generator.manual_seed(job.run.seed)
        backbone = continued_backbone(job, earlier) if earlier else new_backbone(job, corpus)
        if sample := build(PretrainingSettings, job.pretraining, "pretraining").words:
            corpus.keep(sample)
        defaults = defaults_for(corpus.words, job, layout.device.type == "cuda")
        training = build(TrainingSettings, merge(defaults["training"], job.training), "training")
        settings = build(PretrainingSettings, merge(defaults["pretraining"], job.pretraining), "pretraining")

        # The teacher reads it once.
        workers = _workers(settings, layout)
        cache = None
        read = Pass(corpus.digest, len(corpus), components=0, seconds=0.0)
        if job.source.teacher and is_first_rank():
            cache, read = _teachers_pass(folder, corpus, stored, settings, layout.device, workers)
        elif job.source.teacher:
            cache, read = _first_ranks_pass(folder, corpus)
        settings = replace(settings, components=read.components)

        # The backbone reads it many times.
        heads = PretrainingHeads(backbone, read.components)
        heads.load_state_dict(stored.heads, strict=False)
        module = PretrainingModule(backbone, heads, training, settings)
        assert training.batch_tokens is not None
        states_file = cache.states_file if cache else None
        batches = Batches(
            corpus, read.passages, backbone.tokenizer, settings, states_file, training.batch_tokens, job.run.seed
        )
        length = _length(job, training, ceil(len(batches.plan) / layout.batches_per_step), defaults["epochs"], read)
        identity = {
            "the text": corpus.digest,
            "the tokenizer or --embeddings": tokenizer_digest(backbone.tokenizer),
            "the number of devices": str(layout.ranks),
        }
        with StopSignal() as stop, long_lived_objects_frozen():
            fitted = fit_module(module, PretrainingDataModule(batches, workers), folder, length, identity, stop)
            outcome = Outcome(Network(backbone, {}).model(), run=fitted.facts)
            if fitted.trainer.is_global_zero and not job.trainer.get("fast_dev_run"):
                outcome.run["text"] = [Path(source).name for source in job.source.text]
                outcome.run["words"] = int(corpus.first_word[read.passages])
                outcome.run["teacher_seconds"] = round(read.seconds, 1)
                _save(folder, module, stored, outcome)
        outcome.signal = stop.number
        return outcome


def _starting_point(job: PretrainingJob) -> tuple[Backbone | None, Pretrained]:
    """The backbone of --init, and what of its pretraining still fits the teacher that is asked for."""
    earlier = None
    stored = Pretrained()
    if job.run.init:
        start = starting_folder(job.run.init)
        check_init(start.backbone_settings(), job.backbone, job.run)
        earlier = Backbone.from_pretrained(start.path)
        stored = read_pretrained(start)
    if job.source.teacher:
        asked = build(PretrainingSettings, job.pretraining, "pretraining")
        is_same = job.source.teacher == stored.teacher
        layers = chosen_layers(job.source.teacher, asked.layers or (stored.layers if is_same else []))
        width = stored.projection.axes.size(1) if stored.projection else None
        if not is_same or layers != stored.layers or ("components" in job.pretraining and asked.components != width):
            kept = {name: weight for name, weight in stored.heads.items() if not name.startswith("to_teacher.")}
            stored = Pretrained(job.source.teacher, layers, None, kept)
    return earlier, stored


def _workers(settings: PretrainingSettings, layout: Layout) -> int:
    """One process can't make batches as fast as a GPU takes them."""
    if settings.workers is not None:
        return settings.workers
    spare = max(thread_limit() // layout.ranks - 1, 0)
    return 0 if layout.device.type == "cpu" else min(8, spare)


def _teachers_pass(
    folder: Folder,
    corpus: Corpus,
    stored: Pretrained,
    settings: PretrainingSettings,
    device: torch.device,
    workers: int,
) -> tuple[StateCache, Pass]:
    """Also puts the projection, if it is a new one, in `stored`."""
    job = folder.job
    cache = StateCache(folder.cache)
    cache.claim(corpus.digest)
    if stored.projection and not cache.projection():
        cache.keep(stored.projection)
    read = cache.ended_pass()
    if read is None:
        assert job.source.teacher is not None
        components = stored.projection.axes.size(1) if stored.projection else settings.components
        check_disk(cache, corpus.words, components, is_timed=bool(job.run.minutes))
        teacher = Teacher(job.source.teacher, stored.layers, device)
        if not job.trainer.get("fast_dev_run"):
            folder.start()
        seconds = job.run.minutes and 60 * job.run.minutes * _TEACHERS_SHARE
        try:
            read = run_pass(teacher, corpus, cache, components, seconds, workers)
        except KeyboardInterrupt:
            folder.tell_stopped("pretrain", "what the teacher has read so far")
            raise
        log.info(f"The teacher read {corpus.first_word[read.passages]:,} words in {duration(read.seconds)}.")
    if read.passages < len(corpus):
        log.warning(
            f"Within --minutes the teacher read a random {read.passages / len(corpus):.0%} of the text, and only that "
            "is trained on."
        )
    stored.projection = cache.projection()
    return cache, read


def _first_ranks_pass(folder: Folder, corpus: Corpus) -> tuple[StateCache, Pass]:
    """The other ranks wait on the disk, since the pass may take longer than a process group would wait."""
    while True:
        for file in folder.checkpoints.glob("cache-*"):
            cache = StateCache(file)
            read = cache.ended_pass()
            if read and read.digest == corpus.digest:
                return cache, read
        sleep(1)


def _length(job: PretrainingJob, training: TrainingSettings, epoch: int, usual_epochs: int, read: Pass) -> Length:
    steps = step_limit(job.run.epochs, job.trainer, epoch)
    seconds = None
    if job.run.minutes:
        seconds = max(60 * job.run.minutes - read.seconds, 60 * job.run.minutes * (1 - _TEACHERS_SHARE) / 2)
    elif steps is None:
        steps = usual_epochs * epoch
    return Length(steps, seconds, epoch, training.validate_every or min(max(epoch, 100), 1000))


def _save(folder: Folder, module: PretrainingModule, stored: Pretrained, outcome: Outcome) -> None:
    is_stopped = outcome.run.get("stopped")
    if is_stopped and folder.holds_finished_model():
        folder.tell_stopped("pretrain", "the earlier model, untouched")
        return
    backbone = module.backbone
    stored.heads |= module.heads.state_dict()
    outcome.run["pretraining"] = asdict(module.own)
    if module.history:
        metric = module.main_metric(HEAD)
        outcome.run[metric] = round(max(entry["scores"][HEAD][metric] for entry in module.history), 2)
    config: dict[str, Any] = describe(backbone.tokenizer, backbone.settings, {})
    config |= {"pretraining": stored.config(), "run": outcome.run}
    weights = backbone.state_dict(prefix="backbone.")
    save_model(folder.path, config, backbone.tokenizer, weights, {}, overwrite=True, extra_files=stored.files())
    if is_stopped:
        folder.tell_stopped("pretrain", "the best backbone so far")
        return
    shutil.rmtree(folder.cache, ignore_errors=True)
    path = shlex.quote(str(folder.path))
    log.info(f"Saved to {path}. Use it: python -m toolkit fit --task ner --init {path} --train FILE")
