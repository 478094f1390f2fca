"""Settings are dataclasses. Each field is a flag, a key of a config file and an argument of `toolkit.fit`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from toolkit.errors import UserError, choices, shorten

T = TypeVar("T")
Options = dict[str, Any]
#: The options that are typed as pairs, each with an example.
PAIR_OPTIONS = {"columns": "source=en,target=de", "text_columns": "text=body", "label_map": "PER=person,MISC=O"}


def setting(
    default: Any,
    description: str,
    *,
    is_path: bool = False,
    is_usual: bool = False,
    prediction_only: bool = False,
    **bounds: float,
) -> Any:
    """A field with its help text and its bounds (`ge`, `gt`, `le`, `lt`).

    `--help` shows a usual one, and `--help-all` the others too. `fit` omits a `prediction_only` one.
    """
    kinds = {"is_path": is_path, "is_usual": is_usual, "prediction_only": prediction_only}
    metadata = {"description": description, **kinds, **bounds}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_pairs(value: str, option: str = "columns") -> dict[str, str]:
    pairs = [part.partition("=") for part in value.split(",")]
    if not all(name.strip() and column.strip() for name, _, column in pairs):
        raise UserError(f"{flag(option)} is {shorten(value)}. Write it as {PAIR_OPTIONS[option]}.")
    return {name.strip(): column.strip() for name, _, column in pairs}


def build(kind: type[T], values: Mapping[str, Any], group: str = "") -> T:
    """The dataclass `kind` from values as a user typed them, or an error that names the flag."""
    if values == {}:
        return kind()
    from pydantic import ValidationError

    prefix = f"{group}." if group else ""
    if not isinstance(values, Mapping):
        raise UserError(f"{group} must hold settings by name, not {shorten(values)}.")
    known = [entry.name for entry in fields(kind)]  # type: ignore[arg-type]
    for name in values:
        if name not in known:
            remedy = choices(flag(prefix + name), (flag(prefix + other) for other in known))
            raise UserError(f"There is no setting {flag(prefix + name)}. {remedy}")
    try:
        return _validator(kind).validate_python(dict(values))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:  # the dataclass's own check of a combination
            raise UserError(first["msg"].removeprefix("Value error, ")) from None
        raise UserError(
            f"{flag(prefix + str(first['loc'][0]))} is {shorten(first['input'])}. {first['msg']}."
        ) from None


@cache
def _validator(kind: type) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # A dataclass takes no config of its own here, so it is validated as the one member of an optional.
    optional: Any = kind | None
    return TypeAdapter(optional, config=ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True))


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings, where later layers win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if isinstance(value, Mapping):
                earlier = merged.get(name)
                value = merge(earlier if isinstance(earlier, Mapping) else {}, value)
            merged[name] = value
    return merged


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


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
