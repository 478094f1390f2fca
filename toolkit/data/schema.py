"""What a task's records hold, for splitting, checking and resuming."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from toolkit.data.rows import Record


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
