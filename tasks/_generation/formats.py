"""Files of text pairs: aligned files, and tables whose columns are named after languages or not at all."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.console import log
from toolkit.data.files import lines, suffix
from toolkit.data.formats.containers import container, container_rows
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.reader import Reader
from toolkit.data.rows import Fields, Row, plain_name
from toolkit.data.sources import Source
from toolkit.errors import UserError

_LANGUAGES = frozenset(
    """af am ar az be bg bn ca cs cy da de el en eo es et eu fa fi fr ga gl gu ha he hi hr hu hy is it ja ka kk km
    kn ko lo lt lv mk ml mn mr ms mt my nb ne nl nn no pa pl ps pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur
    uz vi xh yo zh zu ara ces cmn deu eng fra ger hin ita jpn kor nld pol por rus spa swe tur zho arabic bengali
    chinese czech danish deutsch dutch english finnish french german greek hebrew hindi hungarian indonesian italian
    japanese korean norwegian persian polish portuguese romanian russian spanish swahili swedish tamil thai turkish
    ukrainian urdu vietnamese yoruba""".split()  # noqa: SIM905
)


def is_language(name: str) -> bool:
    """`de`, `pt-BR`, `German` or `english_sentence`."""
    first, _, rest = plain_name(name).partition("_")
    return first in _LANGUAGES and (not rest or rest in ("text", "sentence", "sentences") or _is_region(name))


def _is_region(name: str) -> bool:
    return re.fullmatch(r"[a-z]{2,3}[_-]([A-Za-z]{2}|[A-Z][a-z]{3})", name.strip()) is not None


def pair_rows(source: Source, encoding: str, fields: Fields) -> Iterator[Row]:
    plain = [path for path in source.paths if container(path, encoding) == "text" and not _has_columns(path, encoding)]
    if len(plain) == 1 and suffix(plain[0]) != "txt":
        raise UserError(f"{plain[0]} is plain text, so it needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")
    plain = plain if len(plain) > 1 else []
    for files in _aligned_sets(plain, source.ordered, fields):
        yield from _aligned_rows(files, encoding, fields)
    for path in source.paths:
        if path not in plain:
            is_table = container(path, encoding) in ("table", "text")
            yield from _table_rows(path, encoding, fields) if is_table else container_rows(path, encoding, fields)


def _has_columns(path: Path, encoding: str) -> bool:
    head = [line for _, line in islice(lines(path, encoding), 20) if line.strip()]
    return 2 * sum("\t" in line.strip() for line in head) > len(head)


def _aligned_sets(paths: list[Path], ordered: bool, fields: Fields) -> list[tuple[Path, ...]]:
    """Each source file with its files of references."""
    if not paths:
        return []

    def named(field: str) -> list[Path]:
        names = [fields.chosen[field].lower()] if field in fields.chosen else fields.usual[field]
        by_suffix = [path for path in paths if suffix(path) in names]
        return by_suffix or [path for path in paths if set(re.split(r"[._-]", path.name.lower())) & set(names)]

    sources, targets = named("source"), named("target")
    if not (sources and targets and not set(sources) & set(targets)):
        endings = list(dict.fromkeys(map(suffix, paths)))
        if fields.chosen or not ordered:
            raise UserError(
                f"Can't tell which of {', '.join(map(str, paths))} is the source. Name their suffixes, as in "
                f"--columns source={endings[0]},target={endings[-1]}."
            )
        sources = [path for path in paths if suffix(path) == endings[0]] if len(endings) > 1 else paths[:1]
        targets = [path for path in paths if path not in sources]
    if len(sources) == 1:
        if len(targets) > 1:
            log.info(f"Reading {sources[0]} as the source, and {len(targets)} files as its references.")
        return [(sources[0], *targets)]
    if len(sources) != len(targets):
        raise UserError(f"There are {len(sources)} source files and {len(targets)} target files. Give them in pairs.")
    return list(zip(sources, targets, strict=True))


def _aligned_rows(paths: tuple[Path, ...], encoding: str, fields: Fields) -> Iterator[Row]:
    # Checked before any pair is given, because after one missing line every later pair is wrong.
    counts = [max((number for number, line in lines(path, encoding) if line.strip()), default=0) for path in paths]
    totals = [sum(1 for _ in lines(path, encoding)) for path in paths]
    if min(totals) < max(counts):
        sizes = ", ".join(f"{path} has {total:,} lines" for path, total in zip(paths, totals, strict=True))
        raise UserError(f"Aligned files must be equally long, but {sizes}. Find the line that is missing or split.")
    source_key, target_key = (fields.chosen.get(name, name) for name in ("source", "target"))
    together = zip_longest(*(lines(path, encoding) for path in paths), fillvalue=(0, ""))
    for (number, source), *others in islice(together, max(counts)):
        targets = [line for _, line in others]
        yield Row(
            {source_key: source, target_key: targets if len(targets) > 1 else targets[0]}, paths[0], f"line {number}"
        )


def _table_rows(path: Path, encoding: str, fields: Fields) -> Iterator[Row]:
    cells = table_cells(path, encoding, fields)
    head = list(islice(cells, HEADER_SEARCH))
    filled = [(index, row) for index, (_, row) in enumerate(head) if sum(bool(cell.strip()) for cell in row) > 1]
    if filled and find_header(head, fields) is None and not fields.chosen:
        index, first = filled[0]
        if sum(map(is_language, first)) > 1:
            head = head[index:]
        elif len(first) == 2 or first[2].startswith("CC-BY"):  # Tatoeba's third column credits the authors
            if len(first) == 2:
                log.warning(f"{path} has no known header, so its first row is a pair too. If it isn't, use --columns.")
            head = [(0, ["source", "target", "attribution"][: len(first)]), *head]
    return table_rows(path, chain(head, cells), fields)


class PairReader(Reader):
    def rows(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool = True) -> Iterator[Row]:
        if source.dataset is not None:
            return super().rows(source, options, fields)
        return pair_rows(source, options.encoding, fields)
