"""`pretrain`, from start to finish: read, let the teachers read, train, save."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from pathlib import Path
from time import monotonic, sleep
from typing import Any, TypeVar

import torch

from toolkit.config.groups import BackboneSettings, TrainingSettings
from toolkit.config.process import thread_limit, torch_threads
from toolkit.config.settings import build, merge, storable, without_folders
from toolkit.console import duration, log, shell_word
from toolkit.distillation.budget import Budget
from toolkit.distillation.hub_encoders import ALONE, HubEncoder, SentenceEncoder, chosen_layers, layers_at
from toolkit.model.backbone import Backbone
from toolkit.model.folder import describe, tokenizer_digest
from toolkit.model.network import Network
from toolkit.model.weights import save_model
from toolkit.pretraining.corpus import Corpus, paragraphs_by_file
from toolkit.pretraining.datamodule import Batches, PretrainingDataModule
from toolkit.pretraining.module import HEAD, PretrainingHeads, PretrainingModule
from toolkit.pretraining.options import PretrainConfig, PretrainingSettings, resolve
from toolkit.pretraining.student import (
    Pretrained,
    continued_backbone,
    defaults_for,
    new_backbone,
    new_settings,
    read_pretrained,
)
from toolkit.pretraining.teacher_pass import Pass, StateCache, check_disk, run_pass
from toolkit.pretraining.word_table import build_word_table
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import LEAST_RECORDS
from toolkit.text.words import Splitter
from toolkit.training.callbacks.stopping import StopSignal
from toolkit.training.optim import Length
from toolkit.training.options import with_config
from toolkit.training.run_folder import RunFolder, open_run
from toolkit.training.starting import starting_model
from toolkit.training.trainer import Layout, fit_module, layout_of, quiet_run, step_limit

T = TypeVar("T")
# Of the teachers' time, at most.
_TABLE_SHARE = 0.4


def pretrain(text: str | Path | list[str | Path] | None = None, **options: Any) -> Backbone:
    """Train a backbone on raw text and write its folder. `options` are those of the `pretrain` command."""
    threads = options.pop("threads", None)
    with torch_threads(threads), open_run(with_config({"text": text, **options}), resolve) as (config, folder):
        backbone, signal = run(config, folder)
    if signal:
        raise KeyboardInterrupt
    return backbone


def run(config: PretrainConfig, folder: RunFolder) -> tuple[Backbone, int]:
    """The backbone, and the number of the signal that stopped the run, or 0."""
    with quiet_run(folder):
        layout = layout_of(config.trainer)
        earlier, stored = _starting_point(config)

        # Read the text, and build the backbone that suits it.
        settings = build(PretrainingSettings, config.pretraining, "pretraining")
        corpus = _read_corpus(config, folder, earlier.settings if earlier else new_settings(config), settings)
        cache = _cache(config, folder, corpus)
        needs_table = config.source.is_taught and not (earlier or config.run.embeddings)
        table = _word_table(config, folder, corpus, cache, settings, layout.device) if needs_table else None
        torch.default_generator.manual_seed(config.run.seed)
        backbone = continued_backbone(config, earlier) if earlier else new_backbone(config, corpus, table)
        if settings.words:
            corpus.keep(settings.words)
        defaults = defaults_for(corpus.words, config, layout.device.type == "cuda")
        training = build(TrainingSettings, merge(defaults["training"], config.training), "training")
        settings = build(PretrainingSettings, merge(defaults["pretraining"], config.pretraining), "pretraining")

        # The teachers read it once.
        workers = _workers(settings, layout)
        read = Pass(corpus.digest, len(corpus), components=0, seconds=0.0)
        if config.source.is_taught:
            read = _teachers_pass(config, folder, corpus, cache, stored, settings, layout.device, workers)
        settings = replace(settings, components=read.components)

        # The backbone reads it many times.
        heads = PretrainingHeads(backbone, read.components)
        heads.load_state_dict(stored.heads, strict=False)
        module = PretrainingModule(backbone, heads, training, settings, has_sentences=bool(read.sentence_width))
        assert training.batch_tokens is not None
        batches = Batches(corpus, read, backbone.tokenizer, settings, cache, training.batch_tokens, config.run.seed)
        data = PretrainingDataModule(batches, workers)
        length = _length(config, training, ceil(len(batches.plan) / layout.batches_per_step), defaults["epochs"], read)
        identity = {
            "the text": corpus.digest,
            "the tokenizer or --embeddings": tokenizer_digest(backbone.tokenizer),
            "the number of devices": str(layout.ranks),
        }
        with StopSignal() as stop:
            facts = fit_module(module, data, config.run, config.trainer, folder, length, identity, stop)

            # Save it.
            facts["text"] = [Path(source).name for source in config.source.text]
            facts["words"] = int(corpus.first_word[read.passages])
            facts["teacher_seconds"] = round(read.seconds, 1)
            if table:
                names = (settings.table_teacher or config.source.teacher, config.source.sentence_teacher)
                facts["table_teachers"] = [without_folders(name) for name in names if name]
            if folder.keeps_model:
                _save(config, folder, module, stored, facts)
        return backbone, stop.number


def _starting_point(config: PretrainConfig) -> tuple[Backbone | None, Pretrained]:
    """The backbone of --init, and what of its pretraining still fits the teacher that is asked for."""
    earlier = None
    stored = Pretrained()
    if start := starting_model(config.run, config.backbone):
        earlier = Backbone.from_pretrained(start.path)
        stored = read_pretrained(start)
    if config.source.teacher:
        asked = build(PretrainingSettings, config.pretraining, "pretraining")
        is_same = without_folders(config.source.teacher) == without_folders(stored.teacher or "")
        layers = chosen_layers(config.source.teacher, asked.layers or (stored.layers if is_same else []))
        width = stored.projection.axes.size(1) if stored.projection else None
        if not is_same or layers != stored.layers or ("components" in config.pretraining and asked.components != width):
            kept = {name: weight for name, weight in stored.heads.items() if not name.startswith("to_teacher.")}
            stored = replace(stored, teacher=config.source.teacher, layers=layers, projection=None, heads=kept)
    return earlier, stored


def _workers(settings: PretrainingSettings, layout: Layout) -> int:
    """One process can't make batches as fast as a GPU takes them."""
    if settings.workers is not None:
        return settings.workers
    spare = max(thread_limit() // layout.ranks - 1, 0)
    return 0 if layout.device.type == "cpu" else min(8, spare)


def _read_corpus(
    config: PretrainConfig, folder: RunFolder, backbone: BackboneSettings, settings: PretrainingSettings
) -> Corpus:
    splitter = Splitter(backbone.splitter, backbone.fold)
    corpus = Corpus(paragraphs_by_file(config.source), splitter, config.run.seed, folder.scratch / "passages.arrow")
    log.info(f"{corpus.words:,} words in {len(corpus):,} passages.")
    if settings.file_power < 1 or settings.prefer_names:
        corpus.favour(settings.file_power, settings.prefer_names)
    return corpus


def _cache(config: PretrainConfig, folder: RunFolder, corpus: Corpus) -> StateCache:
    """The first rank's, which alone runs the teachers."""
    if not config.source.is_taught:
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
    config: PretrainConfig,
    folder: RunFolder,
    corpus: Corpus,
    cache: StateCache,
    settings: PretrainingSettings,
    device: torch.device,
) -> Vectors:
    if not folder.is_first_rank or cache.table():
        return _wait_for(cache.table)
    name = settings.table_teacher or config.source.teacher
    teachers = [HubEncoder(name, layers_at(name, ALONE), device)] if name else []
    if config.source.sentence_teacher:
        teachers.append(SentenceEncoder(config.source.sentence_teacher, device))
    least = new_settings(config).piece_count or LEAST_RECORDS
    counted = sorted(corpus.paragraph_counts.items(), key=lambda entry: (-entry[1], entry[0]))
    words = [word for word, paragraphs in counted if paragraphs >= least]

    folder.start()
    started = monotonic()
    seconds = Budget(config.run.minutes).for_teachers(_TABLE_SHARE)
    table = build_word_table(teachers, words, settings.table_width, seconds)
    cache.keep_table(table)
    cache.note_seconds(monotonic() - started)
    log.info(f"The word table has {len(table.table):,} rows, made in {duration(cache.seconds_spent())}.")
    return table


def _teachers_pass(
    config: PretrainConfig,
    folder: RunFolder,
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
    source = config.source
    if stored.projection and not cache.projection():
        cache.keep(stored.projection)
    read = cache.ended_pass()
    if read is None:
        components = stored.projection.axes.size(1) if stored.projection else settings.components
        check_disk(cache, corpus.words, components, is_timed=bool(config.run.minutes))
        teacher = HubEncoder(source.teacher, stored.layers, device) if source.teacher else None
        sentence_teacher = SentenceEncoder(source.sentence_teacher, device) if source.sentence_teacher else None
        folder.start()
        seconds = Budget(config.run.minutes).for_teachers()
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


def _length(config: PretrainConfig, training: TrainingSettings, epoch: int, usual_epochs: int, read: Pass) -> Length:
    steps = step_limit(config.run.epochs, config.trainer, epoch)
    seconds = Budget(config.run.minutes).for_student(read.seconds)
    if steps is None and seconds is None:
        steps = usual_epochs * epoch
    return Length(steps, seconds, epoch, training.validate_every or min(max(epoch, 100), 1000))


def _save(
    config: PretrainConfig, folder: RunFolder, module: PretrainingModule, stored: Pretrained, facts: dict[str, Any]
) -> None:
    is_stopped = facts.get("stopped")
    if is_stopped and folder.holds_finished_model():
        folder.tell_stopped("pretrain", "the earlier model, untouched")
        return
    backbone = module.backbone
    stored.heads |= module.heads.state_dict()
    facts["pretraining"] = storable(module.own)
    if module.history:
        best = max((entry["scores"] for entry in module.history), key=module.overall)[HEAD]
        facts |= {metric: round(score, 2) for metric, score in best.items()}
    source = config.source
    stored.sentence_teacher = source.sentence_teacher or stored.sentence_teacher
    described = describe(backbone.tokenizer, backbone.settings, {}, Network(backbone, {}).fastest_model()[1])
    described |= {"pretraining": stored.config(), "run": facts}
    weights = backbone.state_dict(prefix="backbone.")
    save_model(folder.path, described, backbone.tokenizer, weights, {}, overwrite=True, extra_files=stored.files())
    if is_stopped:
        folder.tell_stopped("pretrain", "the best backbone so far")
        return
    shutil.rmtree(folder.cache, ignore_errors=True)
    path = shell_word(str(folder.path))
    log.info(f"Saved to {path}. Use it: python -m toolkit fit --task ner --init {path} --train FILE")
