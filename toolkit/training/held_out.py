"""The test part that `--test-fraction` held out, written beside the model for `test`. No other record is stored."""

import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from toolkit.console import log
from toolkit.data.splits import Splits, without_place
from toolkit.io.writing import write_atomically
from toolkit.model.folder import checksum, earlier_run_facts, file_checksum
from toolkit.task import Task
from toolkit.training.options import FitConfig


def write_held_out(
    model_folder: Path, config: FitConfig, tasks: Mapping[str, Task], data: Mapping[str, Splits]
) -> dict[str, str]:
    """Returns each file's checksum by its name. Only by these does a later run know the file for its own."""
    folder = model_folder / "held-out"
    earlier = dict(earlier_run_facts(model_folder).get("held_out", {}))
    inputs = [
        Path(file) for head in config.heads.values() for file in (*head.data.train, *head.data.val, *head.data.test)
    ]

    def is_ours(file: Path, *checksums: str) -> bool:
        if not file.is_file() or any(source.exists() and file.samefile(source) for source in inputs):
            return False
        return file_checksum(file) in (earlier.get(file.name), *checksums)

    written = {}
    for name in (name for name, splits in data.items() if "test" in splits.held_out):
        records = (tasks[name].parser.relocate(without_place(record), folder) for record in data[name].parts["test"])
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        content = lines.encode("utf-8", "backslashreplace")

        usual = file = folder / f"{name}.test.jsonl"
        numbers = count(2)
        while (file.exists() or file.is_symlink()) and not is_ours(file, checksum(content)):
            file = folder / f"{name}-{next(numbers)}.test.jsonl"
        if file != usual:
            log.info(f"{usual} is left as it is. This run's held-out records are in {file.name}.")
        write_atomically(file, content)
        written[file.name] = checksum(content)

    # The records of the model that this one replaces must not be shared with it.
    for file in folder.glob("*.jsonl"):
        if file.name not in written and is_ours(file):
            file.unlink()
    return written
