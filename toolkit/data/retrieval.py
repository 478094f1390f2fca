"""Finds the passages of some documents that best match a question, by BM25 (Robertson and Zaragoza 2009)."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from toolkit.errors import UserError, shorten
from toolkit.io.documents import document_files, read_passages
from toolkit.io.rows import as_text
from toolkit.text.folding import fold
from toolkit.text.segmentation import segment_sentences
from toolkit.text.words import has_unspaced_script, scored_words

# In characters. A passage ends at a blank line once it is longer than a heading, at any line break once it is a
# paragraph's length, and between sentences where it would grow past the longest.
_HEADING = 80
_PARAGRAPH = 500
_LONGEST = 2000
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r[^\S\r]*\r")
_STRETCH = re.compile(rf"\S.{{0,{_LONGEST}}}(?<=\S)(?!\S)|\S{{1,{_LONGEST}}}", re.DOTALL)
_STEM = 5


class Excerpt(NamedTuple):
    """A passage. `offset` is where it starts in the text of its `file`."""

    file: str
    offset: int
    text: str


class Documents:
    """An index of named texts. It never changes, so copies of settings share it."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        from bm25s import BM25

        self.excerpts: list[Excerpt] = []
        vocabulary: dict[str, int] = {}
        passages = []
        for name, text in texts:
            for start, end in _passages(text):
                if terms := _terms(text[start:end]):
                    self.excerpts.append(Excerpt(name, start, text[start:end]))
                    passages.append([vocabulary.setdefault(term, len(vocabulary)) for term in terms])
        if not passages:
            raise UserError("--documents holds no words. Give it text files, or folders of them.")
        self._index = BM25(k1=0.9, b=0.75)
        self._index.index((passages, vocabulary), show_progress=False)

    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        return self

    def search(self, question: str, count: int) -> list[tuple[Excerpt, float]]:
        """Up to `count` passages that share a term with the question, best first, with their BM25 scores."""
        terms = list(dict.fromkeys(_terms(question)))
        if not terms:
            return []
        scores = self._index.get_scores(terms)
        least = np.partition(scores, -count)[-count] if len(scores) > count else 0
        good = np.flatnonzero((scores >= least) & (scores > 0))
        best = good[np.argsort(-scores[good], kind="stable")[:count]]
        return [(self.excerpts[index], float(scores[index])) for index in best]


def _terms(text: str) -> list[str]:
    """Each word, and its first letters as a stem for any language. Scripts without spaces get pairs of characters."""
    words = scored_words(fold(text).text)
    if not has_unspaced_script(text):
        return words + [word[:_STEM] + "*" for word in words]
    stems = [word[:_STEM] + "*" for word in words if not has_unspaced_script(word)]
    pairs = [first + second for first, second in pairwise(words) if has_unspaced_script(first)]
    return words + stems + pairs


def _passages(text: str) -> Iterator[tuple[int, int]]:
    stretches = _stretches(text)
    start, end = next(stretches, (0, 0))
    for first, last in stretches:
        gap = text[end:first]
        length = end - start
        is_paragraph = length > _HEADING if _BLANK_LINE.search(gap) else length > _PARAGRAPH and "\n" in gap
        if is_paragraph or (last - start > _LONGEST and length > _HEADING):
            yield start, end
            start = first
        end = last
    yield start, end


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """Sentences, with an endless one cut between its words."""
    for start, end in segment_sentences(text):
        yield from (match.span() for match in _STRETCH.finditer(text, start, end))


class _File(NamedTuple):
    """A file as it was at one time."""

    name: str
    resolved: Path
    changed: int
    size: int


def read_documents(given: Any, encoding: str = "utf-8") -> Documents:
    """The index of files and folders, of records with `text` and perhaps `file`, or of texts by name.

    A record's `file` is only a name. The latest indexes are kept, for as long as their files stay the same.
    """
    if isinstance(given, Documents):
        return given
    if isinstance(given, Mapping):
        given = [{"file": name, "text": text} for name, text in given.items()]
    elif isinstance(given, str | PathLike) or not isinstance(given, Iterable):
        given = [given]
    sources = (source for number, item in enumerate(given, 1) for source in _sources(item, number))
    return _index(tuple(dict.fromkeys(sources)), encoding)


def _sources(item: Any, number: int) -> list[_File | tuple[str, str]]:
    if isinstance(item, Mapping) and isinstance(item.get("text"), str):
        return [(str(item.get("file", number)), as_text(item["text"], f"document {number}"))]
    if not isinstance(item, str | PathLike):
        raise UserError(f'Document {number} must be a path or a record with a "text", not {shorten(item)}.')
    if not _exists(item):
        raise UserError(
            f"--documents: there is no file or folder {shorten(str(item))}. "
            'In Python, give a text itself as {"text": ...}.'
        )
    files = [(path, path.stat()) for path in document_files([item])]
    return [_File(str(path), path.resolve(), status.st_mtime_ns, status.st_size) for path, status in files]


def _exists(path: str | PathLike[str]) -> bool:
    try:
        return bool(str(path)) and Path(path).exists()
    except OSError:  # a text that was meant as a document is too long for a name
        return False


@lru_cache(maxsize=2)
def _index(sources: tuple[_File | tuple[str, str], ...], encoding: str) -> Documents:
    def text_of(file: _File) -> str:
        return next(read_passages(Path(file.name), "document", encoding)).text

    return Documents((source.name, text_of(source)) if isinstance(source, _File) else source for source in sources)
