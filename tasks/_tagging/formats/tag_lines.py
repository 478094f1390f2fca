"""A line of tags for each sentence: in a file of its own, or after a tab."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from toolkit.errors import BadRecord, UserError
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record, Row

from .tags import is_suffixed, is_tag, words_for


def _tag_share(lines: list[str]) -> float:
    cells = [cell for line in lines for cell in line.split()]
    return sum(is_tag(cell) or is_suffixed(cell) for cell in cells) / max(len(cells), 1)


def _sentence_file(file: DataFile) -> Path | None:
    """Of the files given with a file of tags, the one whose lines have as many words."""
    if len(file.beside) < 2 or _tag_share([line.split()[0] for line in file.head]) < 0.3:
        return None
    share = _tag_share(file.head)
    others = [file.other(path) for path in file.beside if path != file.path] if share >= 0.5 else []
    texts = [other for other in others if other.head and _tag_share(other.head) < 0.3]

    def fit(other: DataFile) -> float:
        pairs = list(zip(other.head, file.head, strict=False))
        return sum(words_for(text, len(tags.split())) is not None for text, tags in pairs) / len(pairs)

    best = max(texts, key=fit, default=None)
    if best and (fit(best) > 0.9 or (len(others) == 1 and share > 0.9)):
        return best.path
    return None


def _companions(file: DataFile) -> list[Path]:
    path = _sentence_file(file)
    return [path] if path else []


def _paired_rows(file: DataFile) -> Iterator[Row]:
    texts = file.other(_companions(file)[0])
    # Checked first, because after one missing line every later sentence has another's tags.
    counts = [max((number for number, line in own.lines() if line.strip()), default=0) for own in (texts, file)]
    if counts[0] != counts[1]:
        raise UserError(
            f"{texts.path} has {counts[0]:,} lines and {file.path} has {counts[1]:,}, but each sentence needs its "
            "line of tags. Find the line that is missing or split."
        )
    for (number, text), (_, tags) in zip_longest(texts.lines(), file.lines(), fillvalue=(0, "")):
        if text.strip() or tags.strip():
            try:
                yield file.row(_sentence(text, tags), f"line {number}")
            except BadRecord as error:
                yield file.bad_row(str(error), f"line {number}")


def _sentence(text: str, tags: str) -> Record:
    listed = tags.split()
    words = words_for(text, len(listed))
    if words is None:
        raise BadRecord(f"has {len(text.split())} words and {len(listed)} tags. Give each word one tag.")
    return {"raw_text": text.strip(), "tokens": words, "tags": listed}


def _has_tags_after_tab(file: DataFile) -> bool:
    pairs = [line.strip().split("\t") for line in file.head]
    tags = [pair[1] for pair in pairs if len(pair) == 2 and " " in pair[1].strip()]
    return 2 * len(tags) > len(pairs) and _tag_share(tags) > 0.9 and _tag_share([pairs[0][-1]]) > 0


def _tabbed_sentence(line: str) -> Record:
    text, _, tags = line.rpartition("\t")
    return _sentence(text, tags)


TWO_FILES = Format("sentences beside tags", lambda file: bool(_companions(file)), _paired_rows, _companions)
ONE_FILE = Format("sentences and their tags", _has_tags_after_tab, lambda file: file.line_rows(_tabbed_sentence))
