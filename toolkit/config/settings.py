"""Settings are dataclasses. Each field is a flag, a key of a config file and an argument of `toolkit.fit`."""

from collections.abc import Mapping
from dataclasses import field, fields
from functools import cache
from typing import Any, TypeVar

from toolkit.errors import UserError, choices, shorten

T = TypeVar("T")


def setting(
    default: Any, description: str, *, is_path: bool = False, prediction_only: bool = False, **bounds: float
) -> Any:
    """A field with its help text and its bounds (`ge`, `gt`, `le`, `lt`). `fit` omits a `prediction_only` one."""
    metadata = {"description": description, "is_path": is_path, "prediction_only": prediction_only, **bounds}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
