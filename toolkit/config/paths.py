"""Settings that may name a file. A run resolves them once, and a model folder keeps only their last part."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any


def path_names(kinds: Iterable[Any]) -> set[str]:
    """Of these dataclasses' settings, those that are declared with `is_path`."""
    return {entry.name for kind in kinds for entry in fields(kind) if entry.metadata.get("is_path")}


def resolved(options: Any, names: set[str], name: str = "") -> Any:
    """Nested options with absolute paths. Links stay, since a link's name tells its format and its target's may not."""
    if isinstance(options, dict):
        return {key: resolved(value, names, key) for key, value in options.items()}
    if isinstance(options, list):
        return [resolved(value, names, name) if isinstance(value, str) else value for value in options]
    return str(Path(options).absolute()) if name in names and _exists(options) else options


def without_folders(name: str) -> str:
    """A local path's last part. A Hub model's id stays whole."""
    return Path(name).resolve().name if Path(name).is_absolute() or _exists(name) else name


def storable(settings: Any) -> dict[str, Any]:
    """A dataclass as plain values, with no path of the user's."""
    names = path_names([settings])
    return {
        name: without_folders(value) if name in names and isinstance(value, str) else value
        for name, value in asdict(settings).items()
    }


def _exists(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(value) and Path(value).exists()
    except OSError:  # too long for a name
        return False
