"""The stage of `fit` between reading and training: each taught head's raw text gets labels, and joins its data."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from toolkit.console import count, duration, log
from toolkit.data.rows import Record, Report
from toolkit.data.splits import PLACE, stable_hash, without_place
from toolkit.data.writing import json_bytes, write_atomically
from toolkit.errors import UserError
from toolkit.model.folder import ModelFolder
from toolkit.model.loading import load
from toolkit.model.network import Network
from toolkit.model.shipped import model_folder
from toolkit.teaching.contract import TAUGHT, Lesson, Teacher, Teaching
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job
from toolkit.training.run_folder import RunFolder
from toolkit.training.teachers.choosing import Choice, choose_teachers, described, files_version
from toolkit.training.teachers.cloze import ClozeText
from toolkit.training.teachers.comparison import Taught
from toolkit.training.teachers.ensemble import Ensemble
from toolkit.training.teachers.fine_tuning import fine_tune
from toolkit.training.teachers.labelling import label_text, score_teacher
from toolkit.training.teachers.lesson_cache import LessonCache
from toolkit.training.teachers.raw_text import RawText, read_raw_text
from toolkit.training.teachers.self_training import train_member

# Of --minutes, the most that teachers take, and the least that is left to the student whatever happens.
_TEACHERS_SHARE = 0.65
_STUDENTS_LEAST = 0.15
_FINISHING_SHARE = 0.03
# Of the teachers' time, the most for training them and for scoring them. The rest is for labelling.
_TRAINING_SHARE = 0.5
_SCORING_SHARE = 0.12
_SCORING_SECONDS = 300


def teach(
    folder: RunFolder[Job], data: Mapping[str, TaskDataModule], earlier: Network | None, started: float
) -> tuple[dict[str, Taught], float | None]:
    """How each taught head was taught, and the seconds of `--minutes` that are left for training."""
    job = folder.job
    total = job.run.minutes and 60 * job.run.minutes
    parts = [part for name, part in data.items() if job.heads[name].is_taught]
    if not parts:
        return {}, total

    # A resumed run may have been given more minutes, and must still come to the same lessons.
    file = folder.cache / "teaching.json"
    clock = json.loads(file.read_bytes()) if job.run.resume and file.exists() else {}
    allowed = clock.get("allowed", total and _TEACHERS_SHARE * total / len(parts))
    try:
        taught = {part.name: _teach_head(part, folder, earlier, allowed) for part in parts}
    except KeyboardInterrupt:
        folder.tell_stopped("fit", "no new model yet, but the teacher's work so far is kept")
        raise
    spent = clock.get("spent", monotonic() - started)
    if not clock and folder.is_first_rank and not job.trainer.get("fast_dev_run"):
        folder.start()
        write_atomically(file, json_bytes({"allowed": allowed, "spent": spent}))
    return taught, total and max((1 - _FINISHING_SHARE) * total - spent, _STUDENTS_LEAST * total)


def _teach_head(part: TaskDataModule, folder: RunFolder[Job], earlier: Network | None, seconds: float | None) -> Taught:
    job = folder.job
    head = job.heads[part.name]
    if head.teachers.cloze:
        text = ClozeText(part, job)
        taught = Taught({"teacher": "the rules of --cloze"})
        _join(part, job, text, text.records(earlier), taught)
        return taught

    if part.gold is None and head.data.terms is not None and not head.teachers.teacher:
        raw = read_raw_text(part, head, folder.scratch)
        listed = part.task.label_with_terms(raw.store, head.data.terms, head.data.encoding)
        taught = Taught({"teacher": "a term list"})
        _join(part, job, raw, (record | {TAUGHT: None} for record in listed), taught)
        return taught

    chosen = choose_teachers(part, job)
    raw = read_raw_text(part, head, folder.scratch)
    course = _Course(part, job, earlier, chosen, raw, seconds)
    with course.cache.lock:
        taught = course.teachers_standing()
        lessons = course.labelled()
        course.cache.drop_models()
        pairs = islice(zip(raw.store, course.cache, strict=False), lessons)
        _join(part, job, raw, _records(part.teaching, pairs), taught)
    taught.speed = taught.speed or course.cache.recall("speed")
    part.splits.digests["teacher's"] = f"{course.cache.folder.name} {lessons}"
    if chosen[0].kind == "self":
        part.taught_defaults = part.teaching.noise()
    return taught


def _records(teaching: Teaching[Any], pairs: Iterable[tuple[Record, Lesson]]) -> Iterator[Record]:
    report = Report()
    for given, lesson in pairs:
        report.place = given[PLACE]
        record = teaching.record(given, lesson)
        is_cut = lesson.get("truncated")
        if record is None:
            report.note(
                f"left out, as {'it is longer than the teacher reads' if is_cut else 'the teacher gave nothing'}"
            )
            continue
        if is_cut:
            report.note("the teacher read only its beginning")
        yield record
    report.warn()


def _join(part: TaskDataModule, job: Job, raw: RawText | ClozeText, records: Iterable[Record], taught: Taught) -> None:
    head = job.heads[part.name]
    key = head.data.split_by

    def entries() -> Iterator[tuple[Record, int]]:
        for record in records:
            group = str(record[key]) if key and key in record else part.task.schema.group(record)
            yield record, stable_hash(group, job.run.seed)

    part.add_taught(entries())
    part.splits.digests["unlabelled"] = raw.digest
    part.is_selected_by_validation = not part.has_little_validation
    labelled = len(part.splits.parts["train"]) - len(part.gold or ())
    taught.facts |= {"text": raw.origin, "records": labelled, "left_out": dict(raw.left_out)}
    if part.gold is None:
        part.splits.origin = f"{raw.origin}, labelled by {taught.facts['teacher']}"
        return
    # The root, as between tasks: the labels neither drown in a large text nor get learned by heart.
    part.gold_weight = head.teaching.gold_weight or max(2, round((labelled / len(part.gold)) ** 0.5))
    taught.facts["gold_weight"] = part.gold_weight
    log.info(
        f"{part.name}: an epoch has {count(labelled, 'record')} from the text, and your {len(part.gold):,} "
        f"{count(part.gold_weight, 'time')} each."
    )


class _Course:
    """One head's teachers at work. They are loaded, or trained, only for what the cache lacks."""

    def __init__(
        self,
        part: TaskDataModule,
        job: Job,
        earlier: Network | None,
        chosen: list[Choice],
        raw: RawText,
        seconds: float | None,
    ) -> None:
        self._part = part
        self._job = job
        self._head = job.heads[part.name]
        self._earlier = earlier
        self._chosen = chosen
        self._raw = raw
        self._seconds = seconds
        self._started = monotonic()
        self._conventions = part.teaching.conventions(chain.from_iterable(part.splits.parts.values()))
        self.cache = LessonCache(self._key())

    def _key(self) -> list[Any]:
        job = self._job
        part = self._part
        settings = asdict(self._head.teaching) | {"gold_weight": None}
        state = part.task.stored_state() | self._conventions
        key: list[Any] = [type(part.task).__name__, state, list(map(asdict, self._chosen)), settings, self._raw.digest]
        if any(choice.is_trained_here for choice in self._chosen):
            assert part.gold is not None
            key += [part.splits.digests, stable_hash(str(part.gold.numbers.tolist())), job.run.seed, self._seconds]
            key.append(self._head.settings)
        if self._chosen[0].kind == "self":
            start = job.run.init and files_version(model_folder(job.run.init).path)
            vectors = [files_version(Path(name)) if Path(name).exists() else name for name in job.run.embeddings]
            key += [job.backbone, job.training, start, job.run.freeze, vectors, job.run.embeddings_limit]
        return key

    def teachers_standing(self) -> Taught:
        """Its score and speed on the records that the student will be scored on, if the user labelled those."""
        splits = self._part.splits
        has_test = "test" in splits.parts or self._head.data.test_fraction
        store = splits.parts.get("test" if has_test and not self._job.run.skip_test else "val")
        facts = {"teacher": described(self._chosen)}
        if store is None:
            return Taught(facts)
        gold = list(store)
        scored = json.dumps([list(map(without_place, gold)), str(self._part.device)])
        name = f"scores-{stable_hash(scored) % 2**64:x}"
        if self.cache.recall(name) is None:
            seconds = _SCORING_SHARE * self._seconds if self._seconds else _SCORING_SECONDS
            self.cache.note(name, score_teacher(self._teacher, self._part.task, gold, seconds))
        return Taught(facts, **self.cache.recall(name))

    def labelled(self) -> int:
        """How many of the inputs have a lesson. With a time limit, each run with that limit gets as many."""
        store = self._raw.store
        limit = f"within-{self._seconds}"
        wanted = self.cache.recall(limit) or len(store)
        lessons = min(self.cache.count(), wanted)
        if lessons:
            log.info(f"The teacher's labels for {count(lessons, 'input')} are taken from {self.cache.folder}.")
        if lessons < wanted:
            teacher = self._teacher
            log.info(f"Labelling {count(len(store) - lessons, 'input')} with {described(self._chosen)}.")
            seconds = self._seconds and self._seconds - (monotonic() - self._started)
            lessons = label_text(teacher, self._part.task, store, self.cache, seconds)
            log.info(f"The teacher took {duration(monotonic() - self._started)} in all.")
        if self._seconds:
            self.cache.note(limit, lessons)
        if lessons < len(store):
            log.warning(
                f"In its share of --minutes, the teacher labelled a random {lessons:,} of {len(store):,} inputs. "
                "The others are left out."
            )
        return lessons

    @cached_property
    def _teacher(self) -> Teacher:
        members = [self._member(choice, self.cache.models / str(number)) for number, choice in enumerate(self._chosen)]
        return Ensemble(members, self._chosen, self._part.teaching, self._conventions)

    def _member(self, choice: Choice, folder: Path) -> Teacher:
        part = self._part
        settings = self._head.teaching
        device = part.device or torch.device("cpu")
        trained = sum(one.is_trained_here for one in self._chosen)
        seconds = self._seconds and _TRAINING_SHARE * self._seconds / max(trained, 1)
        if choice.kind == "hub":
            return part.teaching.hub_teacher(choice.name, settings, device)
        if choice.kind == "fine-tuned":
            assert part.gold is not None
            torch.manual_seed(self._job.run.seed)
            teacher = part.teaching.trainable_teacher(choice.name, settings, device)
            fine_tune(teacher, part.gold, settings, self._job.run.seed, seconds, folder)
            return teacher
        if choice.kind == "self":
            log.info(f"Self-training: {choice.name} of {len(self._chosen)} learns from your labels alone.")
            train_member(part, self._job, self._earlier, choice.version, seconds, folder)
        path = folder if choice.kind == "self" else Path(choice.name)
        runs_on = None if ModelFolder(path).is_export else str(device)
        model = load(path, self._job.run.trust_code or choice.kind == "self", runs_on)
        has_beam = settings.beam and "beam" in model.options(choice.head)
        task = model.configured(choice.head, {"beam": settings.beam} if has_beam else {})
        return part.teaching.model_teacher(task, model.predictor(choice.head), settings)


def check_timing(job: Job, ranks: int) -> None:
    if ranks > 1 and job.run.minutes and any(head.is_taught for head in job.heads.values()):
        raise UserError("Several devices can't share --minutes with a teacher. Use --epochs, or one device.")
