"""A term list as a tagger uses it: a feature of each word, or spans of its own."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.config import limits
from toolkit.console import log
from toolkit.errors import UserError, shorten
from toolkit.io.rows import Record
from toolkit.io.term_tables import TermTable, read_term_table
from toolkit.text.segmentation import unwrapped_lines
from toolkit.text.words import Splitter, Words, nfc, split_words, takes_space, words_without_offsets

from .formats.records import span_record
from .matcher import Matcher
from .schemes import UNNAMED, tag_ids
from .windows import has_line_break

_LABELLING_CHUNK = 1024
# A span of the model's that is less likely than this gives way to a term that it overlaps.
_LIKELY = 0.5
_NEGATION = re.compile(r"['’]t\b")
_EXPRESSION = re.compile(r"\\[dwsb]|\[(?:0-9|a-z|A-Z)|\.[*+]|\{\d+,\d*\}|\(\?[:i]")
_matchers: WeakKeyDictionary[TermTable, dict[tuple[int, tuple[str, ...]], Matcher]] = WeakKeyDictionary()
_building = Lock()


def table_of(source: Any) -> TermTable:
    """`read_term_table`, but a file is read again only when it has changed."""
    if not isinstance(source, str | PathLike) or not Path(source).is_file():
        return read_term_table(source)
    facts = Path(source).stat()
    return _file_table(Path(source), (facts.st_ino, facts.st_mtime_ns, facts.st_size))


@lru_cache(maxsize=2)
def _file_table(path: Path, _version: tuple[int, int, int]) -> TermTable:
    return read_term_table(path)


def as_tsv(table: TermTable) -> str:
    """The form that a model folder keeps."""
    pairs = zip(table.terms, table.values, strict=True)
    return "".join(f"{' '.join(term.split())}\t{label}\n" for term, label in pairs)


@lru_cache(maxsize=8)
def stored_table(tsv: str) -> TermTable:
    pairs = [line.partition("\t") for line in tsv.splitlines() if line.strip()]
    return TermTable([pair[0] for pair in pairs], [pair[2] for pair in pairs], "the model's term list")


def with_labels(table: TermTable, known: Sequence[str]) -> TermTable:
    """The table with a label for each term, spelled as the model's `known` labels are."""
    terms = table.terms
    values = table.values
    if not values[0]:
        if len(known) > 1:
            raise UserError(
                f"{table.origin} has terms without labels, and the model has {len(known)} labels: "
                f"{', '.join(known)[:200]}. Give each term's label in a second column."
            )
        return TermTable(terms, [known[0] if known else UNNAMED] * len(terms), table.origin)

    spelled = {label.casefold(): label for label in known}
    is_known = [value.casefold() in spelled for value in values]
    if not any(is_known) and all(term in known for term in terms):  # no header, and the labels come first
        terms, values = values, terms
    names = {value: " ".join(value.split()) for value in dict.fromkeys(values)}
    names = {value: name if name in known else spelled.get(name.casefold(), name) for value, name in names.items()}
    if len(names) > limits.LABELS:
        raise UserError(
            f"{table.origin} has {len(names):,} labels, and the limit is {limits.LABELS}. If they are the wrong "
            "column, name the right ones term and label in a header row."
        )
    return TermTable(terms, [names[value] for value in values], table.origin)


def matcher_of(table: TermTable, known: Sequence[str], cuts: int) -> Matcher:
    """Built once, and kept for as long as the table is."""
    key = (cuts, tuple(known))
    if key not in _matchers.get(table, ()):
        _hint_at_patterns(table)
        matcher = Matcher(with_labels(table, known), cuts)
        with _building:
            _matchers.setdefault(table, {})[key] = matcher
    return _matchers[table][key]


def _hint_at_patterns(table: TermTable) -> None:
    if _EXPRESSION.search("\n".join(table.terms)):
        term = next(filter(_EXPRESSION.search, table.terms))
        log.warning(
            f"{table.origin}: {shorten(term)} looks like a regular expression, and a term is matched as it is spelled. "
            "For expressions, use --patterns."
        )


def term_tags(
    rows: Sequence[Sequence[str]],
    matcher: Matcher,
    term_labels: Sequence[str],
    dropout: float = 0.0,
    random: np.random.Generator | None = None,
) -> list[np.ndarray]:
    """The feature: each word's place in a match, as a tag over `term_labels`. `dropout` hides whole matches."""
    numbers = [term_labels.index(label) if label in term_labels else None for label in matcher.labels]
    starts = list(accumulate(map(len, rows), initial=0))
    spans = [
        (start + first, start + stop, number)
        for start, matches in zip(starts, matcher.find(rows), strict=False)
        for first, stop, label in matches
        if (number := numbers[label]) is not None and (random is None or random.random() >= dropout)
    ]
    tags = np.array(tag_ids(spans, starts[-1]), np.int64)
    return [tags[start : start + len(row)] for start, row in zip(starts, rows, strict=False)]


def listed_spans(
    texts: Sequence[str], matcher: Matcher, splitter: Splitter, firm: Sequence[Sequence[Record]] = ()
) -> list[list[Record]]:
    """The list's matches in each text, as spans. None begins or ends inside one of the text's `firm` spans."""
    splitter = replace(splitter, folds=True)  # a list is the same list, whatever the model reads

    @cache  # few texts hold a match, and only those need their words' offsets
    def words(row: int) -> Words:
        return split_words(texts[row], splitter)

    @cache
    def barred_edges(row: int) -> set[int]:
        return {offset for span in (firm[row] if firm else ()) for offset in range(span["start"] + 1, span["end"])}

    @cache
    def line_starts(row: int) -> list[int]:
        return [start for start, _ in unwrapped_lines(texts[row])] if has_line_break(texts[row]) else []

    def stands_alone(row: int, first: int, stop: int) -> bool:
        edges = (words(row).starts[first], words(row).ends[stop - 1])
        is_in_one_line = bisect_right(line_starts(row), edges[0]) == bisect_right(line_starts(row), edges[1] - 1)
        return is_in_one_line and not any(own in barred_edges(row) or _inside_a_word(texts[row], own) for own in edges)

    rows = [words_without_offsets(text, splitter) for text in texts]
    spans: list[list[Record]] = [[] for _ in texts]
    for row, matches in enumerate(matcher.find(rows, stands_alone)):
        for first, stop, label in matches:
            start = words(row).starts[first]
            end = words(row).ends[stop - 1]
            spans[row].append(span_record(texts[row], start, end, matcher.labels[label]))
    return spans


def _inside_a_word(text: str, offset: int) -> bool:
    """Whether this edge of one of the model's words is none to a reader: they part `BRCA1` and `don't`."""
    if offset in (0, len(text)) or text[offset - 1].isspace() or text[offset].isspace():
        return False
    before = nfc(text[max(offset - 3, 0) : offset])[-1]  # with its accents
    after = text[offset]
    if _NEGATION.match(text, offset):
        return True
    # Korean joins its particles to numbers as to any word.
    is_korean = any("가" <= character <= "힣" for character in (before, after))
    return before.isdigit() != after.isdigit() and takes_space(before) and takes_space(after) and not is_korean


class Listing(NamedTuple):
    """The matches that have one of `labels` are added as they are. `nests` says that spans may."""

    matcher: Matcher
    labels: set[str]
    nests: bool
    min_score: float = 0.0

    @property
    def least_firm(self) -> float:
        return max(_LIKELY, self.min_score)


def add_listed(predictions: list[Record], texts: list[str], listing: Listing, splitter: Splitter) -> None:
    """Adds the list's matches in the place of the model's spans that they overlap.

    Only a likely span that reaches beyond a term wins over it: `New York Times` over `York`. Where spans nest,
    both stay.
    """
    matcher, labels, nests, _ = listing
    least = listing.least_firm
    firm = [] if nests else [[span for span in own["spans"] if span["score"] >= least] for own in predictions]
    for prediction, matches in zip(predictions, listed_spans(texts, matcher, splitter, firm), strict=True):
        listed: list[Record] = [span | {"score": 1.0, "source": "terms"} for span in matches if span["label"] in labels]
        if not listed:
            continue
        if nests:
            edges = {(span["start"], span["end"]) for span in listed}
            kept = [span for span in prediction["spans"] if (span["start"], span["end"]) not in edges]
        else:
            covered = {offset for span in listed for offset in range(span["start"], span["end"])}
            kept = [span for span in prediction["spans"] if covered.isdisjoint(range(span["start"], span["end"]))]
        prediction["spans"] = sorted(kept + listed, key=lambda span: (span["start"], -span["end"]))
