"""Files to a task's records. `fit`, `test`, `predict`, `convert` and `check` all read through here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Protocol

from toolkit.config.groups import DataOptions, ReadOptions
from toolkit.console import log
from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.io.files import STDIN, lines, suffix
from toolkit.io.formats.format import container
from toolkit.io.formats.json_files import looks_like_json, parse_json_lines
from toolkit.io.parser import FileParser
from toolkit.io.rows import HIDDEN, Fields, Record, Report, Row, with_true_cause
from toolkit.io.sources import Source, find_sources

_COLUMN_FILES = ("conll", "conllu", "conllup", "iob", "iob2", "bio", "bmes", "bioes")


class Schema:
    #: Whether the inputs are text, and not the names of files.
    reads_text = True
    #: Whether it is a fault for one input to be labelled in two ways.
    one_right_answer = True

    def __init__(self, fields: Collection[str], inputs: Sequence[str]) -> None:
        self.fields = fields
        self.inputs = inputs

    def other_keys(self, values: Record) -> Record:
        """What a record holds beside its fields, such as its id."""
        return {key: value for key, value in values.items() if key not in self.fields}

    def group(self, record: Record) -> str:
        """Records of one group stay on one side of a split."""
        return " ".join(str(record[self.inputs[0]]).split()).casefold()

    def stratum(self, record: Record) -> str | None:
        """Each stratum gives a held-out part its share. None for a task that has no strata."""
        return None

    def gold(self, record: Record) -> Any:
        """The record's labels, in a form that is equal wherever they mean the same."""
        return [record.get(name) for name in self.fields if name not in self.inputs]

    def identity(self, record: Record) -> Any:
        """What must stay the same of a record for a run to be resumed."""
        return [record.get(name) for name in self.fields]

    def texts(self, record: Record) -> Iterable[str]:
        """The text that the tokenizer learns from."""
        return [record[name] for name in self.inputs]

    def written(self, record: Record) -> Iterable[str]:
        """The texts that the model is meant to write itself."""
        return ()

    def labels(self, record: Record) -> Iterable[str]:
        """The record's labels, for `check`."""
        return ()

    def oddities(self, record: Record) -> Iterable[tuple[str, str]]:
        """What looks wrong with a record that can be read, each with what to do, for `check`."""
        return ()

    def introduce(self, record: Record, state: Any) -> list[str]:
        """Lines about the first training record, shown before training starts."""
        return []


class HiddenLabels(UserError):
    """No record of a split shows its labels."""


class Readable(Protocol):
    """As much of a task as reading needs."""

    fields: ClassVar[Mapping[str, Sequence[str]]]
    inputs: ClassVar[Sequence[str]]
    parser: FileParser

    @property
    def schema(self) -> Schema: ...

    def record(self, row: Row, report: Report) -> Record: ...

    def input(self, values: Record) -> Record: ...

    def sample(self) -> Path | None: ...


def read_records(
    task: Readable, source: Source, options: ReadOptions, report: Report | None = None
) -> Iterator[tuple[Record, str]]:
    """Each labelled record with its place. With a `report`, every fault goes into that, and none stops the reading."""
    fields = Fields(task.fields, options.columns)
    notes = report or Report()
    found = 0
    for row in task.parser.rows(source, options, fields):
        if source.split and row.split not in ("", source.split):
            source.other_splits.add(row.split)
            continue
        notes.place = row.place
        keys = tuple(row.values)
        try:
            if row.error:
                raise row.error
            row.values = named_values(task, row, fields)
            record = task.record(row, notes)
        except Skipped as reason:
            notes.note(f"skipped, {reason}")
        except BadRecord as fault:
            error = with_true_cause(fault, keys, fields)
            if report is None:
                stop_or_skip(row, error, options)
                notes.note("skipped as bad")
            else:
                report.bad.append((row.place, str(error)))
        else:
            found += 1
            for note in row.notes:
                notes.note(note)
            yield record, row.place
    if report is None:
        notes.warn()
    if not found:
        if notes.bad:
            raise UserError(": ".join(notes.bad[-1]))
        skipped = [what for what in notes.notes if what.startswith("skipped")]
        cause = f" ({'; '.join(skipped)})" if skipped else ""
        kind = HiddenLabels if skipped == [f"skipped, {HIDDEN}"] else UserError
        raise kind(f"{source} holds no usable records{cause}. Check that it is the right file, and see docs/data.md.")


def named_values(task: Readable, row: Row, fields: Fields) -> Record:
    """A row's values, with the fields under their own names."""
    return row.values if row.is_named else task.parser.named(row.values, fields)


def stop_or_skip(row: Row, error: BadRecord, options: ReadOptions) -> None:
    if not options.skip_bad:
        raise UserError(f"{row.place}: {error} (--skip-bad skips such records.)") from None
    log.warning(f"skipped {row.place}: {error}")


def input_rows(task: Readable, path: Path, options: ReadOptions, fields: Fields) -> Iterator[Row]:
    if path != STDIN and (container(path, options.encoding) != "text" or suffix(path) in _COLUMN_FILES):
        yield from task.parser.rows(Source([path]), options, fields, labelled=False)
        return
    numbered = lines(path, options.encoding)
    head = []
    for number, line in numbered:
        head.append((number, line))
        if line.strip():
            break
    if head and looks_like_json(head[-1][1]) and head[-1][1].rstrip().endswith("}"):
        yield from parse_json_lines(chain(head, numbered), path)
    elif fields.chosen and path != STDIN:
        yield from task.parser.rows(Source([path]), options, fields, labelled=False)
    else:
        for number, line in chain(head, numbered):
            values = {task.inputs[0]: task.parser.line(line, path, options)}
            yield Row(values, path, f"line {number}", is_named=True, is_line=True)


def sample_inputs(task: Readable, number: int) -> list[Record]:
    """Inputs from the built-in sample, evenly spread."""
    if (folder := task.sample()) is None:
        return []
    sources, options = find_sources(DataOptions(), folder)
    # A new instance, so that reading teaches this task nothing.
    records = [record for record, _ in read_records(type(task)(), list(sources.values())[-1], options)]
    return [task.input(record) for record in records[:: max(len(records) // number, 1)][:number]]
