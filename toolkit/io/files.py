"""Bytes to text: one place opens files, unpacks gzip and holds them to the limits."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from toolkit.config import limits
from toolkit.errors import UserError

STDIN = Path("<stdin>")


def suffix(path: Path) -> str:
    """The file's own ending, under any `.gz`, in lower case and without its dot."""
    return Path(path.name.lower().removesuffix(".gz")).suffix[1:]


def require_file(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the files in it.")
    if path != STDIN and not path.exists():
        raise UserError(f"{path}: there is no such file. Check its name and the working folder.")


def unpacked_limit(path: Path) -> int:
    return max(limits.COMPRESSION_ALLOWANCE, limits.COMPRESSION_RATIO * path.stat().st_size)


def too_large(path: Path, limit: int) -> UserError:
    return UserError(f"{path} holds more than {limit:,} bytes, which is past the limit. Unpack it or split it.")


class _Unpacked(gzip.GzipFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path
        self._limit = unpacked_limit(path)
        self._count = 0

    def read1(self, size: int = -1) -> bytes:
        return self._counted(super().read1(size))

    def read(self, size: int | None = -1) -> bytes:
        return self._counted(super().read(size))

    def _counted(self, data: bytes) -> bytes:
        self._count += len(data)
        if self._count > self._limit:
            raise too_large(self._path, self._limit)
        return data


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """A buffered stream, unpacked if the name ends in `.gz`."""
    require_file(path)
    if path == STDIN:
        yield sys.stdin.buffer
        return
    try:
        with _Unpacked(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Download or pack it again.") from None


@contextmanager
def open_text(path: Path, encoding: str, newline: str = "\n") -> Iterator[IO[str]]:
    """By default only a line feed ends a line."""
    require_file(path)
    try:
        codec = codecs.lookup(encoding).name
        "".encode(codec)
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown. Examples are utf-8, cp1252 and utf-16.") from None
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(open_bytes(path))
            text = io.TextIOWrapper(raw, "utf-8-sig" if codec == "utf-8" else codec, newline=newline)
            stack.callback(text.detach)
            yield text
    except UnicodeError as error:
        raise _wrong_encoding(path, encoding, str(getattr(error, "reason", error))) from None


def _wrong_encoding(path: Path, encoding: str, reason: str) -> UserError:
    return UserError(
        f"{path} is not {encoding} text ({reason}). Save it as UTF-8, or name its encoding with --encoding, "
        "such as cp1252 or utf-16."
    )


def raw_lines(path: Path, encoding: str, newline: str = "\n") -> Iterator[str]:
    """Lines with their endings."""
    with open_text(path, encoding, newline) as file:
        number = 0
        while line := file.readline(limits.LINE_CHARACTERS + 1):
            number += 1
            if len(line) > limits.LINE_CHARACTERS:
                raise UserError(
                    f"{path}, line {number}: longer than the limit of {limits.LINE_CHARACTERS:,} characters. Split it."
                )
            if number == 1 and "\0" in line:
                raise _wrong_encoding(path, encoding, "it holds NUL bytes")
            yield line


def lines(path: Path, encoding: str, newline: str = "\n") -> Iterator[tuple[int, str]]:
    """Numbered lines, without their endings."""
    for number, line in enumerate(raw_lines(path, encoding, newline), 1):
        # Files joined with `cat` have a BOM at each seam.
        yield number, line.rstrip("\r\n").removeprefix("\ufeff")


def read_text(path: Path, encoding: str) -> str:
    if path.is_file() and path.stat().st_size > limits.DOCUMENT_BYTES:
        raise too_large(path, limits.DOCUMENT_BYTES)
    chunks = []
    with open_text(path, encoding) as file:
        while chunk := file.read(1_000_000):
            chunks.append(chunk)
            if len(chunks) * 1_000_000 > limits.DOCUMENT_BYTES:
                raise too_large(path, limits.DOCUMENT_BYTES)
    if chunks and "\0" in chunks[0][:100]:
        raise _wrong_encoding(path, encoding, "it holds NUL bytes")
    return "".join(chunks)


def first_line(path: Path, encoding: str) -> str:
    """The start of the first line that isn't blank."""
    with open_text(path, encoding, newline="") as file:
        return file.read(65_536).lstrip().partition("\n")[0].partition("\r")[0]
