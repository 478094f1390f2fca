"""Data that a program holds in memory, as files that a run can read and be resumed from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from toolkit.data.in_memory import is_in_memory, write_json_lines
from toolkit.data.sources import SPLITS
from toolkit.model.folder import file_checksum


def as_files(options: Mapping[str, Any], folder: Path, written: list[Path]) -> dict[str, Any]:
    """The options, with a file in place of each such split. The same data gets the same file, noted in `written`."""
    changed = dict(options)
    for name in (*SPLITS, "text"):
        if is_in_memory(options.get(name)):
            draft = write_json_lines(options[name], folder / f"{uuid4().hex}.partial")
            file = draft.replace(folder / f"{name}-in-memory-{file_checksum(draft)[:12]}.jsonl")
            written.append(file)
            changed[name] = file
            changed.setdefault("images", Path.cwd())  # or their paths would be taken as relative to that file
    if isinstance(heads := options.get("tasks"), Mapping):
        changed["tasks"] = {
            name: as_files(own, folder, written) if isinstance(own, Mapping) else own for name, own in heads.items()
        }
    return changed
