"""Flags, made from the dataclasses of settings, and the two lengths of help."""

import argparse
from collections.abc import Collection
from dataclasses import Field, fields
from typing import Any, Literal, NoReturn, get_args, get_origin

from toolkit.config.settings import flag
from toolkit.errors import UserError, choices

Flags = dict[str, Any]

_KINDS = {int: "N", float: "X", bool: "true|false"}
_PATHS = dict.fromkeys(("train", "val", "test", "text", "terms", "glossary"), "FILE")
_PATHS |= {"documents": "PATH", "patterns": "NAMES|FILE"}


class Parser(argparse.ArgumentParser):
    """Yields only the flags that were given, so that a config and the defaults can stand under them."""

    #: Whether any `--group.name VALUE` is taken, as Lightning's Trainer and users' own tasks need.
    open_groups = False
    #: What `--help` shows under the description.
    example = ""

    def __init__(self, prog: str, description: str, epilog: str | None = None, is_command: bool = True) -> None:
        #: Each flag's action, and the flags that only `--help-all` shows.
        self.flags: dict[str, argparse.Action] = {}
        self.rare: set[str] = set()
        super().__init__(
            prog,
            description=description,
            epilog=epilog,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if is_command:
            self.add_argument("--help-all", action="help", help="show every flag")
            self.add_argument("--threads", type=int, metavar="N", help="the most cores to use (all)")

    def add_argument(self, *names: Any, section: Any = None, is_usual: bool = True, **options: Any) -> argparse.Action:
        add = section.add_argument if section else super().add_argument
        action: argparse.Action = add(*names, **options)
        self.flags |= dict.fromkeys(action.option_strings, action)
        self.rare.update(() if is_usual else action.option_strings)
        return action

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See: {self.prog} --help")

    def add_settings(self, kind: type, title: str, group: str = "", only: Collection[str] | None = None) -> None:
        section = self.add_argument_group(title)
        for entry in fields(kind):
            if only is None or entry.name in only:
                self.add_setting(section, entry, group)

    def add_setting(self, section: Any, entry: Field[Any], group: str = "") -> None:
        name = f"{group}.{entry.name}" if group else entry.name
        described = entry.metadata.get("description", "").replace("%", "%%")
        shape: dict[str, Any] = {"metavar": _placeholder(entry.type, entry.name)}
        if entry.type is bool and not group:
            shape = {"action": "store_true"}
        elif get_origin(entry.type) is list or entry.name in ("documents", "patterns"):
            shape |= {"nargs": "+", "action": "extend"}
        elif isinstance(entry.default, bool):
            shape |= {"nargs": "?", "const": True}
        if isinstance(entry.default, int | float | str) and (group or entry.default):
            described += f" ({str(entry.default).lower()})"
        is_usual = entry.metadata.get("is_usual", False)
        self.add_argument(flag(name), section=section, is_usual=is_usual, dest=name, help=described, **shape)

    def hide(self, flags: Collection[str]) -> None:
        """Leave these out of the help."""
        for name in self.flags.keys() & flags:
            self.flags[name].help = argparse.SUPPRESS

    def parse(self, words: list[str]) -> Flags:
        kept: list[str] = []
        extra: Flags = {}
        stream = iter(words)
        for word in stream:
            name, equals, value = word.partition("=")
            if word == "--":
                kept += [word, *stream]
            elif not name.startswith("--") or " " in name:
                kept.append(word)
            elif flag(name[2:]) in self.flags:
                kept.append(flag(name[2:]) + equals + value)
            elif self.open_groups and "." in name:
                extra[name[2:]] = _typed(name, value if equals else next(stream, None))
            else:
                remedy = choices(name, self.flags)[:300]
                raise UserError(f"There is no option {name}. {remedy} See: {self.prog} --help-all")
        return vars(self.parse_intermixed_args(kept)) | extra


def _typed(name: str, value: str | None) -> Any:
    import yaml

    if value is None or value.startswith("--"):
        raise UserError(f"{name} needs a value.")
    try:
        return yaml.safe_load(value)
    except yaml.YAMLError:
        return value


def _placeholder(kind: Any, name: str) -> str:
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    plain = next((member for member in get_args(kind) if member in (int, float, bool)), kind)
    return _KINDS.get(plain) or _PATHS.get(name, name.upper())
