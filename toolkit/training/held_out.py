"""The records that a run held out of its training data, written beside the model for `test`."""

import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from toolkit.console import log
from toolkit.data.splits import without_place
from toolkit.data.writing import write_atomically
from toolkit.model.folder import checksum, earlier_run_facts
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job


def write_held_out(model_folder: Path, job: Job, data: Mapping[str, TaskDataModule]) -> dict[str, str]:
    """Returns each file's checksum by its name. Only by these does a later run know the file for its own."""
    folder = model_folder / "held-out"
    own = dict(earlier_run_facts(model_folder).get("held_out", {}))
    inputs = [Path(file) for head in job.heads.values() for file in (*head.data.train, *head.data.val, *head.data.test)]

    def is_replaceable(file: Path, content: bytes) -> bool:
        if not file.exists():
            return not file.is_symlink()
        if not file.is_file() or any(source.exists() and file.samefile(source) for source in inputs):
            return False
        return checksum(file.read_bytes()) in (own.get(file.name), checksum(content))

    for part in data.values():
        for split in part.splits.held_out:
            records = (part.task.reader.relocate(without_place(record), folder) for record in part.splits.parts[split])
            lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            content = lines.encode("utf-8", "backslashreplace")

            usual = file = folder / f"{part.name}.{split}.jsonl"
            numbers = count(2)
            while not is_replaceable(file, content):
                file = folder / f"{part.name}-{next(numbers)}.{split}.jsonl"
            if file != usual:
                log.info(f"{usual} is left as it is. This run's held-out records are in {file.name}.")
            write_atomically(file, content)
            own[file.name] = checksum(content)
    return own
