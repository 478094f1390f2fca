"""A head's teachers at work: loaded or trained, scored, and run over the raw inputs, as far as the cache lacks it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from pathlib import Path
from random import Random
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import torch

from toolkit.console import count, duration, log
from toolkit.data.splits import stable_hash, without_place
from toolkit.distillation.budget import Stage
from toolkit.distillation.cache import LabelCache
from toolkit.distillation.choosing import Choice, Student, described
from toolkit.distillation.fine_tuning import fine_tune
from toolkit.distillation.labeller import Distillation, Labeller, PseudoLabel
from toolkit.distillation.raw_inputs import RawInputs
from toolkit.io.rows import Record, Scores
from toolkit.io.writing import write_atomically
from toolkit.model.folder import WEIGHTS, ModelFolder, model_path
from toolkit.model.loading import load
from toolkit.task import Task

# Of the teachers' time, the most for training them and for scoring them. The rest is for labelling.
_TRAINING_SHARE = 0.5
_SCORING_SHARE = 0.12
_SCORING_SECONDS = 300


class TeacherScore(NamedTuple):
    """Inputs a second and, if the user labelled any, its scores on these `rows` of the split that is scored."""

    speed: float
    scores: Scores | None = None
    rows: Sequence[int] = ()


class Ensemble(Labeller):
    """One teacher or several, as one that speaks the user's labels."""

    def __init__(
        self, members: list[Labeller], chosen: list[Choice], distillation: Distillation[Any], conventions: Record
    ) -> None:
        self._members = members
        self._names = [choice.names or {label: label for label in choice.labels} for choice in chosen]
        self._distillation = distillation
        self._conventions = conventions
        self.chunk_characters = min(member.chunk_characters for member in members)

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        by_member = [
            [self._distillation.renamed(own, names) for own in member.label(inputs)]
            for member, names in zip(self._members, self._names, strict=True)
        ]
        labels = [set(filter(None, names.values())) for names in self._names]
        pseudo_labels = []
        for given, *own in zip(inputs, *by_member, strict=True):
            joint = self._distillation.combined(given, own, labels) if len(own) > 1 else own[0]
            pseudo_labels.append(self._distillation.conformed(given, joint, self._conventions))
        return pseudo_labels

    def predict(self, inputs: list[Record]) -> list[Record]:
        if len(self._members) > 1:
            return self.label(inputs)
        renamed = (self._distillation.renamed(own, self._names[0]) for own in self._members[0].predict(inputs))
        return [self._distillation.conformed(*pair, self._conventions) for pair in zip(inputs, renamed, strict=True)]


def in_chunks(records: Iterable[Record], task: Task, characters: int) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += sum(len(str(record.get(name, ""))) for name in task.inputs)
        if size >= characters:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


class Teachers:
    """`seconds` limits all of their work. Hold the cache's lock while they work."""

    def __init__(self, student: Student, chosen: list[Choice], raw: RawInputs, seconds: float | None) -> None:
        self._student = student
        self._chosen = chosen
        self._raw = raw
        self._seconds = seconds
        self._started = monotonic()
        self._conventions = student.distillation.conventions(chain.from_iterable(student.splits.parts.values()))
        self.cache = LabelCache(self._key())
        #: Those of self-training's first model, where time is limited.
        self.first_weights = self.cache.folder / WEIGHTS

    def _key(self) -> list[Any]:
        student = self._student
        settings = asdict(student.settings) | {"gold_weight": None, "output": None}
        state = student.task.stored_state() | self._conventions
        key: list[Any] = [
            type(student.task).__name__,
            state,
            list(map(asdict, self._chosen)),
            settings,
            self._raw.digest,
        ]
        if any(choice.is_trained_here for choice in self._chosen):
            gold = stable_hash(str(student.gold.numbers.tolist()))
            key += [student.splits.digests, gold, student.run.seed, self._seconds, student.task_settings]
        if self._chosen[0].kind == "self":
            key.append(student.recipe)
        return key

    @cached_property
    def _ensemble(self) -> Labeller:
        members = [self._member(choice, self.cache.models / str(number)) for number, choice in enumerate(self._chosen)]
        return Ensemble(members, self._chosen, self._student.distillation, self._conventions)

    def _member(self, choice: Choice, folder: Path) -> Labeller:
        student = self._student
        settings = student.settings
        trained = sum(one.is_trained_here for one in self._chosen)
        seconds = self._seconds and _TRAINING_SHARE * self._seconds / max(trained, 1)
        if choice.kind == "hub":
            return student.distillation.hub_labeller(choice.name, settings, student.device)
        if choice.kind == "fine-tuned":
            torch.manual_seed(student.run.seed)
            labeller = student.distillation.trainable_labeller(choice.name, settings, student.device)
            fine_tune(labeller, student.gold, settings, student.run.seed, seconds, folder)
            return labeller
        if choice.kind == "self":
            log.info(f"Self-training: {choice.name} of {len(self._chosen)} learns from your labels alone.")
            student.train_like_it(choice.version, seconds, folder)
            if self._seconds and choice is self._chosen[0]:
                write_atomically(self.first_weights, (folder / WEIGHTS).read_bytes())

        path = folder if choice.kind == "self" else model_path(choice.name)
        runs_on = None if ModelFolder(path).is_export else str(student.device)
        model = load(path, student.run.trust_code or choice.kind == "self", runs_on)
        has_beam = settings.beam and "beam" in model.options(choice.head)
        task = model.configured(choice.head, {"beam": settings.beam} if has_beam else {})
        return student.distillation.model_labeller(task, model.predictor(choice.head), settings)

    def score(self) -> TeacherScore | None:
        """On the records that the student will be scored on."""
        student = self._student
        store = student.scored_split
        if store is None:
            return None
        gold = list(store)
        scored = json.dumps([list(map(without_place, gold)), str(student.device)])
        name = f"scores-{stable_hash(scored) % 2**64:x}"
        if self.cache.recall(name) is None:
            seconds = _SCORING_SHARE * self._seconds if self._seconds else _SCORING_SECONDS
            self.cache.note(name, _scored(self._ensemble, student.task, gold, seconds))
        return TeacherScore(*self.cache.recall(name))

    def label(self) -> int:
        """How many of the inputs have a pseudo-label then. With a time limit, each run with that limit gets as many."""
        total = len(self._raw.store)
        limit = f"within-{self._seconds}"
        wanted = self.cache.recall(limit) or total
        done = min(self.cache.count(), wanted)
        if done:
            log.info(f"The teacher's labels for {count(done, 'input')} are taken from {self.cache.folder}.")
        if done < wanted:
            done += self._label_from(done, self._ensemble)
            log.info(f"The teacher took {duration(monotonic() - self._started)} in all.")
        if self._seconds:
            self.cache.note(limit, done)
        if done < total:
            log.warning(
                f"In its share of --minutes, the teacher labelled a random {done:,} of {total:,} inputs. "
                "The others are left out."
            )
        return done

    def _label_from(self, first: int, labeller: Labeller) -> int:
        left = self._raw.store.select(np.arange(first, len(self._raw.store)))
        log.info(f"Labelling {count(len(left), 'input')} with {described(self._chosen)}.")
        done = 0
        with Stage("labelling", self._seconds and self._seconds - (monotonic() - self._started)) as stage:
            for chunk in in_chunks(left, self._student.task, labeller.chunk_characters):
                self.cache.add(labeller.label(chunk))
                done += len(chunk)
                self.cache.note("speed", done / max(stage.elapsed, 1e-6))
                if stage.advance(done / len(left)) >= 1:
                    break
        return done


def _scored(labeller: Labeller, task: Task, gold: list[Record], seconds: float) -> TeacherScore:
    """On the records that it gets through in about `seconds`."""
    numbered = (record | {"__row__": row} for row, record in enumerate(gold))
    chunks = list(in_chunks(numbered, task, labeller.chunk_characters))
    Random(0).shuffle(chunks)  # whole chunks, since a tagger reads a sentence with its document
    predicted: dict[int, Record] = {}
    with Stage("scoring the teacher", seconds) as stage:
        for chunk in chunks:
            rows = [record["__row__"] for record in chunk]
            inputs = [task.input(gold[row]) for row in rows]
            for row, given, prediction in zip(rows, inputs, labeller.predict(inputs), strict=True):
                predicted[row] = given | prediction
            if stage.advance(len(predicted) / len(gold)) >= 1:
                break
        speed = len(predicted) / max(stage.elapsed, 1e-6)
    rows = sorted(predicted)
    return TeacherScore(speed, task.score([predicted[row] for row in rows], [gold[row] for row in rows]), rows)
