"""One run of `pretrain` from start to finish: read, let the teacher read, train, save."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from math import ceil
from pathlib import Path
from time import monotonic, sleep
from typing import TypeVar

import torch

from toolkit.config.groups import BackboneSettings, TrainingSettings
from toolkit.config.paths import storable, without_folders
from toolkit.config.process import long_lived_objects_frozen
from toolkit.config.settings import build, merge
from toolkit.config.threads import thread_limit
from toolkit.console import duration, log, quiet, shell_word
from toolkit.model.backbone import Backbone
from toolkit.model.folder import describe, tokenizer_digest
from toolkit.model.network import Network
from toolkit.model.shipped import model_folder
from toolkit.model.weights import save_model
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import LEAST_RECORDS
from toolkit.text.words import Splitter
from toolkit.training.assembly import check_init
from toolkit.training.loop import fit_module
from toolkit.training.migration import with_backbone_it_began_with
from toolkit.training.outcome import Outcome
from toolkit.training.pretraining.corpus import Corpus
from toolkit.training.pretraining.datamodule import Batches, PretrainingDataModule
from toolkit.training.pretraining.heads import PretrainingHeads
from toolkit.training.pretraining.job import PretrainingJob, PretrainingSettings
from toolkit.training.pretraining.module import HEAD, PretrainingModule
from toolkit.training.pretraining.stored import Pretrained, read_pretrained
from toolkit.training.pretraining.student import continued_backbone, defaults_for, new_backbone, new_settings
from toolkit.training.pretraining.teacher import ALONE, SentenceTeacher, Teacher, chosen_layers, layers_at
from toolkit.training.pretraining.teacher_pass import Pass, StateCache, check_disk, run_pass
from toolkit.training.pretraining.texts import paragraphs_by_file
from toolkit.training.pretraining.word_table import build_word_table
from toolkit.training.run_folder import RunFolder
from toolkit.training.schedule import Length
from toolkit.training.signals import StopSignal
from toolkit.training.trainer import Layout, layout_of, quiet_lightning, step_limit

Folder = RunFolder[PretrainingJob]
T = TypeVar("T")
# Of --minutes, at most. The teachers' share includes the table's.
_TEACHERS_SHARE = 0.6
_TABLE_SHARE = 0.25


def train(folder: Folder) -> Outcome:
    job = folder.job = with_backbone_it_began_with(folder)
    with ExitStack() as stack:
        stack.enter_context(quiet_lightning())
        stack.enter_context(quiet(not folder.is_first_rank))
        stack.enter_context(torch.random.fork_rng([]))  # the caller's generator stays as it is
        layout = layout_of(job.trainer)
        earlier, stored = _starting_point(job)

        # Read the text, and build the backbone that suits it.
        settings = build(PretrainingSettings, job.pretraining, "pretraining")
        corpus = _read_corpus(folder, earlier.settings if earlier else new_settings(job), settings)
        cache = _cache(folder, corpus)
        needs_table = job.source.is_taught and not (earlier or job.run.embeddings)
        table = _word_table(folder, corpus, cache, settings, layout.device) if needs_table else None
        torch.default_generator.manual_seed(job.run.seed)
        backbone = continued_backbone(job, earlier) if earlier else new_backbone(job, corpus, table)
        if settings.words:
            corpus.keep(settings.words)
        defaults = defaults_for(corpus.words, job, layout.device.type == "cuda")
        training = build(TrainingSettings, merge(defaults["training"], job.training), "training")
        settings = build(PretrainingSettings, merge(defaults["pretraining"], job.pretraining), "pretraining")

        # The teachers read it once.
        workers = _workers(settings, layout)
        read = Pass(corpus.digest, len(corpus), components=0, seconds=0.0)
        if job.source.is_taught:
            read = _teachers_pass(folder, corpus, cache, stored, settings, layout.device, workers)
        settings = replace(settings, components=read.components)

        # The backbone reads it many times.
        heads = PretrainingHeads(backbone, read.components)
        heads.load_state_dict(stored.heads, strict=False)
        module = PretrainingModule(backbone, heads, training, settings, has_sentences=bool(read.sentence_width))
        assert training.batch_tokens is not None
        batches = Batches(corpus, read, backbone.tokenizer, settings, cache, training.batch_tokens, job.run.seed)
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
                if table:
                    names = (settings.table_teacher or job.source.teacher, job.source.sentence_teacher)
                    outcome.run["table_teachers"] = [without_folders(name) for name in names if name]
                _save(folder, module, stored, outcome)
        outcome.signal = stop.number
        return outcome


def _starting_point(job: PretrainingJob) -> tuple[Backbone | None, Pretrained]:
    """The backbone of --init, and what of its pretraining still fits the teacher that is asked for."""
    earlier = None
    stored = Pretrained()
    if job.run.init:
        start = model_folder(job.run.init)
        check_init(start.backbone_settings(), job.backbone, job.run)
        earlier = Backbone.from_pretrained(start.path)
        stored = read_pretrained(start)
    if job.source.teacher:
        asked = build(PretrainingSettings, job.pretraining, "pretraining")
        is_same = without_folders(job.source.teacher) == without_folders(stored.teacher or "")
        layers = chosen_layers(job.source.teacher, asked.layers or (stored.layers if is_same else []))
        width = stored.projection.axes.size(1) if stored.projection else None
        if not is_same or layers != stored.layers or ("components" in job.pretraining and asked.components != width):
            kept = {name: weight for name, weight in stored.heads.items() if not name.startswith("to_teacher.")}
            stored = replace(stored, teacher=job.source.teacher, layers=layers, projection=None, heads=kept)
    return earlier, stored


def _workers(settings: PretrainingSettings, layout: Layout) -> int:
    """One process can't make batches as fast as a GPU takes them."""
    if settings.workers is not None:
        return settings.workers
    spare = max(thread_limit() // layout.ranks - 1, 0)
    return 0 if layout.device.type == "cpu" else min(8, spare)


def _read_corpus(folder: Folder, backbone: BackboneSettings, settings: PretrainingSettings) -> Corpus:
    job = folder.job
    splitter = Splitter(backbone.splitter, backbone.fold)
    corpus = Corpus(paragraphs_by_file(job.source), splitter, job.run.seed, folder.scratch / "passages.arrow")
    log.info(f"{corpus.words:,} words in {len(corpus):,} passages.")
    if settings.file_power < 1 or settings.prefer_names:
        corpus.favour(settings.file_power, settings.prefer_names)
    return corpus


def _cache(folder: Folder, corpus: Corpus) -> StateCache:
    """The first rank's, which alone runs the teachers."""
    if not folder.job.source.is_taught:
        return StateCache(folder.cache)
    if folder.is_first_rank:
        cache = StateCache(folder.cache)
        cache.claim(corpus.digest)
        return cache

    def claimed() -> StateCache | None:
        caches = map(StateCache, folder.checkpoints.glob("cache-*"))
        return next((cache for cache in caches if cache.is_of(corpus.digest)), None)

    return _wait_for(claimed)


def _wait_for(find: Callable[[], T | None]) -> T:
    """The other ranks wait on the disk, since a teacher may take longer than a process group would wait."""
    while (found := find()) is None:
        sleep(1)
    return found


def _word_table(
    folder: Folder, corpus: Corpus, cache: StateCache, settings: PretrainingSettings, device: torch.device
) -> Vectors:
    job = folder.job
    if not folder.is_first_rank or cache.table():
        return _wait_for(cache.table)
    name = settings.table_teacher or job.source.teacher
    teachers = [Teacher(name, layers_at(name, ALONE), device)] if name else []
    if job.source.sentence_teacher:
        teachers.append(SentenceTeacher(job.source.sentence_teacher, device))
    least = new_settings(job).piece_count or LEAST_RECORDS
    counted = sorted(corpus.paragraph_counts.items(), key=lambda entry: (-entry[1], entry[0]))
    words = [word for word, paragraphs in counted if paragraphs >= least]

    if not job.trainer.get("fast_dev_run"):
        folder.start()
    started = monotonic()
    seconds = job.run.minutes and 60 * job.run.minutes * _TABLE_SHARE
    table = build_word_table(teachers, words, settings.table_width, seconds)
    cache.keep_table(table)
    cache.note_seconds(monotonic() - started)
    log.info(f"The word table has {len(table.table):,} rows, made in {duration(cache.seconds_spent())}.")
    return table


def _teachers_pass(
    folder: Folder,
    corpus: Corpus,
    cache: StateCache,
    stored: Pretrained,
    settings: PretrainingSettings,
    device: torch.device,
    workers: int,
) -> Pass:
    """Also puts the projection, if it is a new one, in `stored`."""
    if not folder.is_first_rank:
        return _wait_for(cache.ended_pass)
    job = folder.job
    source = job.source
    if stored.projection and not cache.projection():
        cache.keep(stored.projection)
    read = cache.ended_pass()
    if read is None:
        components = stored.projection.axes.size(1) if stored.projection else settings.components
        check_disk(cache, corpus.words, components, is_timed=bool(job.run.minutes))
        teacher = Teacher(source.teacher, stored.layers, device) if source.teacher else None
        sentence_teacher = SentenceTeacher(source.sentence_teacher, device) if source.sentence_teacher else None
        if not job.trainer.get("fast_dev_run"):
            folder.start()
        seconds = job.run.minutes and 60 * job.run.minutes * _TEACHERS_SHARE
        try:
            read = run_pass(teacher, sentence_teacher, corpus, cache, components, seconds, workers)
        except KeyboardInterrupt:
            folder.tell_stopped("pretrain", "what the teacher has read so far")
            raise
        log.info(
            f"The teacher read {corpus.first_word[read.passages]:,} words. Teaching took {duration(read.seconds)}."
        )
    if read.passages < len(corpus):
        log.warning(
            f"Within --minutes the teacher read a random {read.passages / len(corpus):.0%} of the text, and only that "
            "is trained on."
        )
    stored.projection = cache.projection()
    return read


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
    outcome.run["pretraining"] = storable(module.own)
    if module.history:
        best = max((entry["scores"] for entry in module.history), key=module.overall)[HEAD]
        outcome.run |= {metric: round(score, 2) for metric, score in best.items()}
    source = folder.job.source
    stored.sentence_teacher = source.sentence_teacher or stored.sentence_teacher
    config = describe(backbone.tokenizer, backbone.settings, {}, Network(backbone, {}).fastest_model()[1])
    config |= {"pretraining": stored.config(), "run": outcome.run}
    weights = backbone.state_dict(prefix="backbone.")
    save_model(folder.path, config, backbone.tokenizer, weights, {}, overwrite=True, extra_files=stored.files())
    if is_stopped:
        folder.tell_stopped("pretrain", "the best backbone so far")
        return
    shutil.rmtree(folder.cache, ignore_errors=True)
    path = shell_word(str(folder.path))
    log.info(f"Saved to {path}. Use it: python -m toolkit fit --task ner --init {path} --train FILE")
