"""What has been decided, on disk. The accepted records are the output, and a small file beside it has the rest."""

import json
from dataclasses import asdict, dataclass, field
from hashlib import blake2b
from pathlib import Path

from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.io.files import lines
from toolkit.io.rows import Record, Report, Row
from toolkit.io.writing import json_bytes, replacing, write_atomically, write_through
from toolkit.reports.suggest import fingerprint
from toolkit.task import Task

_MARK = "toolkit_label"


@dataclass
class Notes:
    labels: list[str] = field(default_factory=list)
    #: The keys of the texts that were accepted or skipped, in that order.
    decided: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    #: Each round's number of labelled texts and its score, and those as a drawing.
    curve: list[list[float]] = field(default_factory=list)
    chart: str = ""


def key_of(task: Task, record: Record) -> str:
    return fingerprint(task, record).hex()


class Decisions:
    """Each change replaces the file in one step. Lines that the user wrote, even meanwhile, stay as they are."""

    def __init__(self, task: Task, file: Path) -> None:
        self.file = file
        self.records: dict[str, Record] = {}
        self._task = task
        self._lines: list[tuple[str, str]] = []
        self._seen: tuple[int, int] | None = None
        self._notes_file = file.with_name(f".{file.name}.notes.json")
        self.notes = self._read_notes()
        self.refresh()

    def __contains__(self, key: str) -> bool:
        return key in self.records or key in self._skipped

    def version(self, key: str) -> str:
        """It changes with the decision on this text, so that one tab can't undo another's unseen."""
        decision = [self.records.get(key), key in self._skipped]
        return blake2b(json.dumps(decision, default=str).encode(), digest_size=8).hexdigest()

    def decide(self, key: str, record: Record | None, is_skipped: bool = False) -> None:
        """With neither a record nor `is_skipped`, the text is open again."""
        line = [(key, json.dumps(record, ensure_ascii=False, default=str))] if record else []
        place = next((number for number, (own, _) in enumerate(self._lines) if own == key), len(self._lines))
        changed = [*self._lines[:place], *line, *self._lines[place + 1 :]]
        if changed != self._lines:
            with replacing(self.file) as path:
                write_through(path, "".join(f"{own}\n" for _, own in changed).encode("utf-8", "backslashreplace"))
            self._lines = changed
            self._seen = self._version_on_disk()
        self.records.pop(key, None)
        self.records |= {key: record} if record else {}

        notes = self.notes
        notes.skipped = [own for own in notes.skipped if own != key] + [key] * is_skipped
        if not (record or is_skipped):
            notes.decided = [own for own in notes.decided if own != key]
        elif key not in notes.decided:
            notes.decided.append(key)
        self.save_notes()

    def save_notes(self) -> None:
        self._skipped = set(self.notes.skipped)
        write_atomically(self._notes_file, json_bytes({_MARK: 1} | asdict(self.notes)))

    def refresh(self) -> None:
        """Reads the file if another program has changed it."""
        if (version := self._version_on_disk()) == self._seen:
            return
        filled = [(number, line) for number, line in lines(self.file, "utf-8") if line.strip()] if version else []
        records = [self._record(number, line) for number, line in filled]
        keys = [key_of(self._task, record) for record in records]
        self._lines = [(key, line) for key, (_, line) in zip(keys, filled, strict=True)]
        self.records = {}
        for key, record in zip(keys, records, strict=True):
            self.records.setdefault(key, record)
        self._seen = version

    def _version_on_disk(self) -> tuple[int, int] | None:
        return (self.file.stat().st_mtime_ns, self.file.stat().st_size) if self.file.exists() else None

    def _record(self, number: int, line: str) -> Record:
        try:
            values = json.loads(line)
            if not isinstance(values, dict):
                raise BadRecord("it is no JSON object.")
            values = {"tokens": values["words"], **values} if "words" in values else values
            return self._task.record(Row(values, self.file, f"line {number}", is_named=True), Report())
        except (ValueError, Skipped) as error:
            raise UserError(
                f"{self.file}, line {number} is no labelled record of this task ({error}). Mend it, or choose another "
                "--output."
            ) from None

    def _read_notes(self) -> Notes:
        try:
            stored = json.loads(self._notes_file.read_bytes()) if self._notes_file.exists() else {_MARK: 1}
            del stored[_MARK]
            notes = Notes(**stored)
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{self._notes_file} isn't what `label` wrote. Move it, or change --output.") from None
        self._skipped = set(notes.skipped)
        return notes
