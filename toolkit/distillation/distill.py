"""The stage between reading and training: raw inputs get labels, and join a head's train split as records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from toolkit.console import count, log, table
from toolkit.data.splits import PLACE, Splits, hold_out_missing, stable_hash
from toolkit.data.store import Store
from toolkit.distillation.choosing import Student, choose_teachers, described
from toolkit.distillation.labeller import Labeller, PseudoLabel
from toolkit.distillation.raw_inputs import RawInputs, holds_paragraphs, read_paragraphs, read_raw_inputs
from toolkit.distillation.teachers import Teachers, TeacherScore, in_chunks
from toolkit.errors import UserError
from toolkit.io.label_lists import read_labels
from toolkit.io.rows import SOFT_LABELS, Record, Report
from toolkit.io.vector_files import load_vectors
from toolkit.io.writing import refuse_overwriting, replacing
from toolkit.model.coverage import sentence_encoder
from toolkit.model.folder import model_folder
from toolkit.model.loading import load
from toolkit.model.model import Model
from toolkit.task import HasLabels
from toolkit.text.vectors import Vectors

_CLOZE_EXAMPLES = 20_000
_COVERAGE_INPUTS = 500


class Distilled(NamedTuple):
    """The splits with the new records in them. `facts` go into config.json."""

    splits: Splits
    facts: dict[str, Any]
    teacher_score: TeacherScore | None = None
    #: A student that may lack the time to catch up with its teacher starts from these weights of the teacher's.
    head_start: Path | None = None


def distill(student: Student, scratch: Path, seconds: float | None) -> Distilled:
    """`seconds` limits the teachers' work. Rules are quick, so they are neither timed nor cached."""
    options = student.teachers
    data = student.data
    if output := student.settings.output:
        named = [*options.text, *options.cloze, *data.train, *data.val, *data.test, data.data, data.labels, data.terms]
        refuse_overwriting(output, [own for own in named if isinstance(own, str)], "--teaching.output")

    if options.cloze:
        examples = student.gold.sample(_CLOZE_EXAMPLES)
        labeller = student.distillation.cloze_labeller(examples, _vectors(student), student.run.seed)
        raw = read_paragraphs(student, scratch)
        return _joined(student, "the rules of --cloze", raw, _labelled(student, raw, labeller), scratch)

    if options.has_language_model:
        from toolkit.distillation.language_model import LanguageModel  # only now, since its client is an extra

        raw = (read_paragraphs if holds_paragraphs(student) else read_raw_inputs)(student, scratch)
        pseudo_labels, teacher_score = LanguageModel(student, raw, seconds).work()
        distilled = _joined(student, f"the language model {student.settings.model}", raw, pseudo_labels, scratch)
        return distilled._replace(teacher_score=teacher_score)

    has_rules = data.terms is not None or (data.patterns is not None and not student.has_earlier_head)
    if student.splits.gold is None and has_rules and not options.teacher:
        labeller = student.distillation.term_labeller(data)
        raw = read_raw_inputs(student, scratch)
        rules = "patterns" if data.terms is None else "a term list"
        return _joined(student, rules, raw, _labelled(student, raw, labeller), scratch)

    if student.splits.gold is None and student.data.labels is not None and not options.teacher:
        descriptions = read_labels(student.data.labels, student.data.encoding)
        raw = read_raw_inputs(student, scratch)
        labeller = student.distillation.description_labeller(descriptions, _sentence_encoder(student, raw).embed)
        return _joined(student, "the labels' descriptions", raw, _labelled(student, raw, labeller), scratch)

    chosen = choose_teachers(student, seconds)
    raw = read_raw_inputs(student, scratch)
    teachers = Teachers(student, chosen, raw, seconds)
    with teachers.cache.lock:
        score = teachers.score()
        labelled = teachers.label()
        teachers.cache.tidy()
        splits, facts, *_ = _joined(student, described(chosen), raw, islice(teachers.cache, labelled), scratch)
    splits.digests["teacher's"] = f"{teachers.cache.folder.name} {labelled}"
    head_start = teachers.first_weights if teachers.first_weights.exists() else None
    # The noise of self-training pays only over many epochs, and halves the steps that a time limit allows.
    splits.is_self_trained = chosen[0].kind == "self" and not head_start
    return Distilled(splits, facts, score or TeacherScore(teachers.cache.recall("speed")), head_start)


def _vectors(student: Student) -> Vectors | None:
    run = student.run
    if run.init:
        return next(iter(model_folder(run.init).tokenizer().vectors), None)
    return load_vectors(run.embeddings[0], run.embeddings_limit, ()) if run.embeddings else None


def _sentence_encoder(student: Student, raw: RawInputs) -> Model:
    """The model of `--init`, or else the shipped backbone that covers the text best."""
    texts = [text for record in raw.store.sample(_COVERAGE_INPUTS) for text in student.task.schema.texts(record)]
    return load(student.run.init, student.run.trust_code) if student.run.init else sentence_encoder(texts)


def _labelled(student: Student, raw: RawInputs, labeller: Labeller) -> Iterator[PseudoLabel]:
    for chunk in in_chunks(raw.store, student.task, labeller.chunk_characters):
        yield from labeller.label(chunk)


def _records(student: Student, raw: RawInputs, pseudo_labels: Iterable[PseudoLabel]) -> Iterator[Record]:
    report = Report()
    for pseudo_label, given in zip(pseudo_labels, raw.store, strict=False):
        report.place = given[PLACE]
        records = [] if "problem" in pseudo_label else student.distillation.records(given, pseudo_label)
        if "problem" in pseudo_label:
            report.note(f"left out, as {pseudo_label['problem']}")
        elif pseudo_label.get("truncated"):
            cut = "the teacher read only its beginning"
            report.note(cut if records else "left out, as it is longer than the teacher reads")
        elif not records:
            report.note("left out, as it got no label")
        yield from records
    report.warn()


def _joined(
    student: Student, teacher: str, raw: RawInputs, pseudo_labels: Iterable[PseudoLabel], scratch: Path
) -> Distilled:
    """Without labels of the user's, the new records are all of train, and any missing split is held out of them."""
    name = student.name
    schema = student.task.schema
    gold = student.splits.gold
    key = student.data.split_by
    labels = 0

    def entries() -> Iterator[tuple[Record, int]]:
        nonlocal labels
        yield from zip(gold, gold.numbers.tolist(), strict=True) if gold else ()
        for record in _records(student, raw, pseudo_labels):
            labels += len(list(schema.labels(record)))
            group = str(record[key]) if key and key in record else schema.group(record)
            yield record, stable_hash(group, student.run.seed)

    train = Store(scratch / f"distilled-{name}.arrow", entries())
    if len(train) == len(gold or ()) or (isinstance(student.task, HasLabels) and not gold and not labels):
        raise UserError(
            f"{raw.origin} gave {name} nothing to learn from: {teacher} found nothing in it to label. Check that it "
            "is the right file, and holds running text."
        )
    _write_out(student, islice(train, len(gold or ()), None))
    splits = replace(
        student.splits,
        parts=student.splits.parts | {"train": train},
        digests=student.splits.digests | {"unlabelled": raw.digest},
        held_out=list(student.splits.held_out),
    )
    if gold is None:
        splits.origin = f"{raw.origin}, labelled by {teacher}"
        hold_out_missing(splits, student.data, schema)
        for split in splits.held_out:
            plain = ({key: own[key] for key in own if key != SOFT_LABELS} for own in splits.parts[split])
            splits.parts[split] = Store(scratch / f"distilled-{name}-{split}.arrow", zip(plain, repeat(0)))

    added = len(splits.parts["train"]) - len(gold or ())
    facts = {"teacher": teacher, "text": raw.origin, "records": added, "left_out": raw.left_out}
    if gold is not None:
        # The root, as between tasks: the labels neither drown in a large text nor get learned by heart.
        splits.gold_weight = student.settings.gold_weight or max(2, round((added / len(gold)) ** 0.5))
        facts["gold_weight"] = splits.gold_weight
        log.info(
            f"{name}: an epoch has {count(added, 'record')} from the text, and your {len(gold):,} "
            f"{count(splits.gold_weight, 'time')} each."
        )
    return Distilled(splits, facts)


def _write_out(student: Student, records: Iterable[Record]) -> None:
    """To `--teaching.output`. A resumed run leaves it alone, since the user may have begun to correct it."""
    output = student.settings.output
    if not output or (student.run.resume and Path(output).exists()):
        return
    with replacing(output) as path, path.open("w", encoding="utf-8", newline="") as file:
        for record in records:
            plain = {key: value for key, value in record.items() if key not in (SOFT_LABELS, PLACE)}
            file.write(json.dumps(student.task.parser.relocate(plain, Path(output).parent), ensure_ascii=False) + "\n")
    log.info(f"The teacher's records are in {output}. Correct them, and give them to --train.")


def side_by_side(teacher: TeacherScore, model: Model, name: str, gold: list[Record]) -> dict[str, Any]:
    """The teacher and its student, scored and timed on the same records."""
    task = model.tasks[name]
    records = [gold[row] for row in teacher.rows] or gold
    started = perf_counter()
    predicted = model.predict_gold(records, name)
    speed = len(records) / max(perf_counter() - started, 1e-6)
    metric = task.main_metric
    return {
        "metric": metric,
        "records": len(records),
        "teacher": {"score": teacher.scores[metric] if teacher.scores else None, "inputs_per_second": teacher.speed},
        "student": {"score": task.score(predicted, records)[metric], "inputs_per_second": speed},
    }


def comparison_table(facts: dict[str, Any], title: str, records: int) -> str:
    compared = facts["comparison"]
    part = f", {compared['records']:,} of {records:,} records" if compared["records"] < records else ""
    rows: list[list[object]] = [[title + part, compared["metric"], "inputs a second"]]
    for side, label in (("teacher", f"teacher: {facts['teacher']}"), ("student", "student")):
        score = compared[side]["score"]
        speed = compared[side]["inputs_per_second"]
        rows.append([f"  {label}", "-" if score is None else float(score), f"{speed:,.0f}" if speed >= 10 else speed])
    return table(rows)
