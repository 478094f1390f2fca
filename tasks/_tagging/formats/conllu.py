"""CoNLL-U and CoNLL-U Plus, with entity tags in a column or under a key of the last one, as in `NER=B-LOC`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

from toolkit.errors import BadRecord, choices
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record, Row, plain_name
from toolkit.text.words import locate_words

from .tags import BLANKS, Tags, are_chunks, is_named, is_tag

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_DECLARED = re.compile(r"#\s*global\.columns\s*=(.*)")
_TEXT = re.compile(r"#\s*text\s*=\s?(.*)", re.DOTALL)
_ID = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})|(\.[0-9]+))?")
_SAMPLE = 5000  # sentences, of which few may have a name

Lines = list[tuple[int, str]]
#: A row's cells by column name, and the values of its last column by their keys.
Word = dict[str, str]


@dataclass
class _Token:
    """What stands in the text. `parts` are the words of a contraction, such as `in` and `das` of `ins`."""

    word: Word
    last: int
    parts: list[Word] = field(default_factory=list)


def _declared(file: DataFile) -> list[str]:
    match = _DECLARED.match(file.head[0]) if file.head else None
    return match[1].lower().split() if match else []


def _recognizes(file: DataFile) -> bool:
    rows = [line.split("\t") for line in file.head if not line.startswith("#")]
    if {"id", "form"} <= set(_declared(file)):
        return True
    # The seventh column is the number of a word's head.
    fitting = [cells for cells in rows if len(cells) >= 10 and _ID.fullmatch(cells[0])]
    return 2 * sum(cells[6] == "_" or cells[6].isdecimal() for cells in fitting) > len(rows)


def _rows(file: DataFile) -> Iterator[Row]:
    first = next((line for line in file.head if not line.startswith("#")), "").rstrip("\t ")
    extra = [str(number + 1) for number in range(len(_COLUMNS), first.count("\t") + 1)]
    columns = _declared(file) or [*_COLUMNS, *extra]
    key = _tag_key(file, columns) if file.labelled else None
    document = 0
    for lines in _sentences(file):
        document += any(line.startswith("# newdoc") for _, line in lines)
        named = {"doc_id": f"{file.path.name}#{document}"} if document else {}
        number = lines[0][0]
        try:
            tokens: list[_Token] = []
            for number, line in lines:  # noqa: B007  (an error names the line)
                _add_row(tokens, line, columns)
        except BadRecord as error:
            yield file.bad_row(str(error), f"line {number}")
        else:
            if tokens:
                yield file.row(named | _sentence(tokens, lines, key), f"line {lines[0][0]}")


def _sentences(file: DataFile) -> Iterator[Lines]:
    for is_filled, lines in groupby(file.lines(), lambda numbered: bool(numbered[1].strip())):
        if is_filled:
            yield list(lines)


def _word(line: str, columns: list[str]) -> Word:
    word = dict(zip(columns, line.rstrip("\t ").split("\t"), strict=False))
    pairs = (entry.partition("=") for entry in word.get("misc", "").split("|"))
    return {plain_name(key): value for key, equals, value in pairs if equals} | word


def _add_row(tokens: list[_Token], line: str, columns: list[str]) -> None:
    if line.startswith("#"):
        return
    cells = line.rstrip("\t ").count("\t") + 1
    word = _word(line, columns)
    match = _ID.fullmatch(word.get("id", "").strip())
    if cells != len(columns) or not match:
        raise BadRecord(f"a row of this CoNLL-U file needs a word's number and {len(columns)} columns. Mend it.")
    if match[3]:  # an empty node, which isn't in the text
        return
    if tokens and not match[2] and tokens[-1].word["id"].count("-") and int(match[1]) <= tokens[-1].last:
        tokens[-1].parts.append(word)
    else:
        tokens.append(_Token(word, int(match[2] or match[1])))


def _tag_key(file: DataFile, columns: list[str]) -> str:
    """The column or the key that `--columns` names, or else the only one that holds tags like B-LOC."""
    values: dict[str, Counter[str]] = {}
    for lines in islice(_sentences(file), _SAMPLE):
        for word in (_word(line, columns) for _, line in lines if not line.startswith("#")):
            for key, value in word.items():
                values.setdefault(key, Counter())[value] += value not in BLANKS
    if (index := file.fields.number("tags")) is not None:
        if index >= len(columns):
            raise file.refusal(f"has {len(columns)} columns", "Choose one of them with --columns tag=N.")
        return columns[index]
    if chosen := file.fields.chosen.get("tags"):
        if plain_name(chosen) not in values:
            raise file.refusal(f"has no column or key named {chosen}", choices(chosen, values))
        return plain_name(chosen)
    found = [key for key, counts in values.items() if key not in ("form", "lemma") and _are_tags(+counts)]
    if not found:
        raise file.refusal(
            "is CoNLL-U without entity tags, such as NER=B-LOC in its last column",
            "To learn another column or key, name it, as in --columns tag=upos.",
        )
    if len(found) > 1:
        raise file.refusal(f"has tags under {' and '.join(found)}", f"Choose one, as in --columns tag={found[0]}.")
    return found[0]


def _are_tags(counts: Counter[str]) -> bool:
    tags = sum(number for value, number in counts.items() if is_tag(value))
    labels = [value[2:] for value in counts.elements() if is_named(value)]
    only_outside = counts.keys() == {"O"}
    return only_outside or (tags > 0.9 * counts.total() and bool(labels) and not are_chunks(labels))


def _sentence(tokens: list[_Token], lines: Lines, key: str | None) -> Record:
    def tag(word: Word) -> str:
        value = word.get(key or "", "O").strip()
        return "O" if value in BLANKS else value

    words: list[str] = []
    tags: list[str] = []
    for token in tokens:
        parts = [part["form"] for part in token.parts]
        if "".join(parts) == token.word["form"] and tag(token.word) == "O":
            words += parts
            tags += map(tag, token.parts)
        else:
            words.append(token.word["form"])
            tags.append(next((tag(word) for word in (token.word, *token.parts) if tag(word) != "O"), "O"))
    text = next((match[1] for _, line in lines if (match := _TEXT.match(line))), "")
    if locate_words(words, text) is None:
        spaced = (token.word["form"] + " " * (token.word.get("spaceafter") != "No") for token in tokens)
        text = "".join(spaced).rstrip()
    return {"raw_text": text, "tokens": words} | ({"tags": Tags([tags])} if key else {})


FORMAT = Format("CoNLL-U", _recognizes, _rows)
