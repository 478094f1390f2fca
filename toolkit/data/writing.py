"""Files that appear only once they are whole, and the folder for what can be made again."""

import json
import os
from pathlib import Path
from typing import Any


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def write_through(path: Path, content: bytes, durable: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """`durable` waits for the disk, so that the file is whole even after a power cut."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        write_through(partial, content, durable)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cache_folder() -> Path:
    return Path(os.environ.get("TOOLKIT_CACHE") or Path.home() / ".cache" / "gru-toolkit")
