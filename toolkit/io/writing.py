"""Writing files: each appears only once it is whole, and an output is never one of the inputs."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from toolkit.errors import UserError
from toolkit.io.files import STDIN

Place = str | os.PathLike[str]


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def write_through(path: Path, content: bytes, durable: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """`durable` waits for the disk, so that the file is whole even after a power cut."""
    with atomically(path) as partial:
        write_through(partial, content, durable)


def cache_folder() -> Path:
    from platformdirs import user_cache_dir  # only now, since predicting needs no cache

    return Path(os.environ.get("TOOLKIT_CACHE") or user_cache_dir("gru-toolkit", appauthor=False))


def cache_limit() -> float:
    """The most bytes for each kind of thing in the cache."""
    given = os.environ.get("TOOLKIT_CACHE_GB", "10")
    try:
        return float(given) * 1e9
    except ValueError:
        raise UserError(f"TOOLKIT_CACHE_GB is {given!r}. Set it to a number of gigabytes, such as 10.") from None


def refuse_overwriting(output: Place | None, inputs: Iterable[Place], flag: str = "--output") -> None:
    """Stop if `output` is one of `inputs` under any name, or a file in a folder among them.

    None stands for standard output, which `>>` may have pointed at an input.
    """
    written = _stream_status(sys.stdout) if output is None else _status(output)
    if written is None or not stat.S_ISREG(written.st_mode):
        return
    for given in map(Path, inputs):
        if output is not None and given.is_dir():
            is_input = _holds(given, output, written)
        else:
            is_input = _same(written, _stream_status(sys.stdin) if given == STDIN else _status(given))
        if is_input and output is None:
            raise UserError(f"Standard output goes to {given}, which this command reads. Send it to another file.")
        if is_input:
            relation = "lies in" if given.is_dir() else "is the same file as"
            raise UserError(
                f"{flag} {output} {relation} {given}, which this command reads, and would be overwritten. "
                f"Give {flag} another name."
            )


def is_standard_output(output: Place) -> bool:
    """As `/dev/stdout` is."""
    return _same(_status(output), _stream_status(sys.stdout))


def _status(path: Place) -> os.stat_result | None:
    # `missing/../a.txt` doesn't exist now, but will once the output's folder is made.
    for spelling in (path, os.path.realpath(path)):
        with suppress(OSError):
            return Path(spelling).stat()
    return None


def _stream_status(stream: IO[Any]) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno())
    except (OSError, ValueError):  # it is no file, as in a notebook
        return None


def _same(first: os.stat_result | None, second: os.stat_result | None) -> bool:
    return first is not None and second is not None and os.path.samestat(first, second)


def _holds(folder: Path, output: Place, written: os.stat_result) -> bool:
    if any(parent.samefile(folder) for parent in Path(os.path.realpath(output)).parents):
        return True
    return any(_same(written, _status(file)) for file in folder.rglob("*"))  # a link to it


@contextmanager
def replacing(output: Place) -> Iterator[Path]:
    """A path to write to, which then takes the place of `output`. Links to it and its permissions stay."""
    if Path(output).is_dir():
        raise UserError(f"{output} is a folder. Name a file to write to.")
    earlier = _status(output)
    if earlier and not stat.S_ISREG(earlier.st_mode):
        yield Path(output)  # a device or a named pipe can only be written to
        return
    target = Path(os.path.realpath(output))
    if target.is_symlink():
        raise UserError(f"{output} is a link that leads back to itself. Name a file to write to.")
    if earlier and not os.access(target, os.W_OK):
        raise UserError(f"{output} is read-only. Name another file, or change its permissions.")
    with atomically(target) as partial:
        partial.touch(0o600 if earlier else 0o666)  # what replaces a private file is private from the start
        yield partial
        if earlier:
            _take_over(partial, earlier)


def _take_over(path: Path, earlier: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # only root may give a file away
            os.chown(path, -1, earlier.st_gid)
            os.chown(path, earlier.st_uid, -1)
    path.chmod(stat.S_IMODE(earlier.st_mode))
