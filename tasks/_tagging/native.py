"""The tagger on the native engine, which takes text or words and gives spans."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from secrets import randbits
from typing import Any
from unicodedata import is_normalized
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.io.rows import Record
from toolkit.native.characters import classify
from toolkit.native.runner import Comparison, NativeBackend, floats, integers, padded
from toolkit.text.folding import Folded, fold
from toolkit.text.padding import length_mask
from toolkit.text.tokenizer import Arrays

from .decoding import Decoded, TaggerBackend
from .matcher import Matcher
from .schemes import allowed_transitions, of_level, tag_count
from .task import TaggingTask
from .terms import Listing, add_listed
from .windows import MARGIN, TARGET, WHOLE, cuts_of, has_line_break

# A span's two ends, its label's index, its level and its probability.
Span = tuple[int, int, int, int, float]
# Less is done sooner than a thread has started and filled its cache.
_LEAST_WORDS = 1500
_LEAST_CHARACTERS = 6 * _LEAST_WORDS
_WINDOW_SIZES = integers([WHOLE, TARGET, MARGIN])
# The engine keeps room for a match of each length at each word, which bounds the text.
_LONGEST_LISTED_TEXT = 200_000
_TERM_TABLES: WeakKeyDictionary[Matcher, Arrays] = WeakKeyDictionary()


class NativeTagger(NativeBackend[TaggingTask], TaggerBackend):
    head = "tagger"

    @cached_property
    def transitions(self) -> list[np.ndarray]:
        """Each level's, as `CRF.transitions` gives them."""
        allowed = allowed_transitions(len(self.task.state.labels))
        names = ["crf.scores", *(f"inner.{level}.crf.scores" for level in range(self.task.levels - 1))]
        return [floats(np.where(allowed, np.roll(self.weights[name], (-1, -1), (0, 1)), -np.inf)) for name in names]

    def head_arrays(self) -> Arrays:
        arrays = {
            "label_count": integers([len(self.task.state.labels)]),
            "level_count": integers([self.task.levels]),
            "spelling": floats([(1 - self.task.settings.tagger.hide_spelling) ** 0.5]),
        }
        return arrays | {f"transitions.{level}": scores for level, scores in enumerate(self.transitions)}

    def tag_texts(self, texts: list[str]) -> list[Any]:
        splitter = self.tokenizer.splitter
        # Most texts need no cuts, and only the engine knows how many words they have.
        unusual = (number for number, text in enumerate(texts) if not text.isascii() or has_line_break(text))
        folded = {number: splitter.fold(texts[number]) for number in unusual}
        read = texts.copy()
        for number, own in folded.items():
            read[number] = "\n" if has_line_break(texts[number]) else own.text
        found = self._tag_read(read, None)

        long = [number for number, spans in enumerate(found) if spans is None] if None in found else []
        if long:
            forms = [folded.get(number) or Folded(texts[number]) for number in long]
            cuts = [_folded_cuts(texts[number], own) for number, own in zip(long, forms, strict=True)]
            for number, spans in zip(long, self._tag_read([own.text for own in forms], cuts), strict=True):
                found[number] = spans
        for number, own in folded.items():
            if own.origins:
                found[number] = [(own.start(start), own.end(end), *rest) for start, end, *rest in found[number]]
        return found

    def _tag_read(self, texts: list[str], cuts: list[list[tuple[int, bool]]] | None) -> list[Any]:
        """Without cuts, a text that needs some gets None."""

        def tag(part: slice) -> Any:
            arrays = {"sizes": _WINDOW_SIZES}
            if cuts:
                arrays["cuts"] = integers(list(chain.from_iterable(cuts[part])))
                arrays["cut_counts"] = integers(list(map(len, cuts[part])))
            return self.engine.run("tag_texts", (texts[part], self.tokenizer.splitter.cuts, classify, arrays))

        return self.in_parts(tag, list(map(len, texts)), _LEAST_CHARACTERS)

    def predictions(
        self, texts: list[str], found: list[Any], labels: list[str], calibration: list[float], listing: Listing | None
    ) -> list[Record]:
        from toolkit.native import _engine

        predictions: list[Record] = []
        arguments = (predictions, texts, found, labels, tuple(calibration or (0.0, 0.0)))
        if listing is None:
            _engine.span_records(*arguments)
            return predictions
        matcher = listing.matcher
        read = list(map(_for_terms, texts))
        caseless = [own and own.casefold() for own in read]
        added = [label if label in listing.labels else None for label in matcher.labels]
        rules = (self.tokenizer.splitter.cuts, listing.nests, listing.least_firm)
        _engine.span_records(*arguments, (_term_table(matcher), added, read, caseless, classify, *rules))
        if None in read:
            left = [number for number, own in enumerate(read) if own is None]
            add_listed([predictions[n] for n in left], [texts[n] for n in left], listing, self.tokenizer.splitter)
        return predictions

    def tag_words(self, rows: list[list[str]], terms: list[np.ndarray] | None = None) -> list[list[Span]]:
        """Each row's spans, by their first and last words."""

        def tag(part: slice) -> Any:
            return self.engine.run("tag_words", (rows[part], _term_arrays(terms and terms[part])))

        return self.in_parts(tag, list(map(len, rows)), _LEAST_WORDS)

    def tag(self, rows: list[list[str]], terms: list[np.ndarray] | None) -> Decoded:
        found = self.tag_words(rows, terms)
        owners = np.repeat(np.arange(len(rows)), [len(spans) for spans in found])
        columns = np.array([span for spans in found for span in spans]).reshape(-1, 5).T
        firsts, lasts, labels, levels = columns[:4].astype(np.int64)
        return Decoded(owners, firsts, lasts, labels, levels, columns[4])

    def encode_words(self, rows: list[list[str]], terms: list[np.ndarray] | None = None) -> Arrays:
        """What the head's `encode` gives for these rows."""
        mask = length_mask([len(row) for row in rows])
        tags = tag_count(len(self.task.state.labels))
        emissions = np.empty((mask.sum(), self.task.levels * tags), np.float32)
        self.engine.run("emissions", (rows, _term_arrays(terms) | {"emissions": emissions}))
        outputs = {}
        for level, scores in enumerate(np.hsplit(emissions, self.task.levels)):
            outputs[of_level("emissions", level)] = padded(scores, mask)
            outputs[of_level("transitions", level)] = self.transitions[level]
        return outputs

    def compare(self, other: Any, records: list[Record]) -> Iterator[Comparison]:
        rows = [self.tokenizer.split_words(record["text"]).words for record in records]
        inputs = self.tokenizer.by_word(rows)
        mask = inputs["mask"]
        terms = None
        if self.task.state.term_labels:
            terms = [np.arange(len(row)) % tag_count(len(self.task.state.term_labels)) for row in rows]
            inputs["terms"] = padded(np.concatenate(terms), mask)
        ours = self.encode_words(rows, terms)
        theirs = other.run("encode", inputs)
        for level in range(self.task.levels):
            name = of_level("emissions", level)
            yield Comparison(name, ours[name][mask], other.array(theirs[name])[mask])


def _term_arrays(terms: list[np.ndarray] | None) -> Arrays:
    return {"terms": integers(np.concatenate(terms))} if terms else {}


def _folded_cuts(text: str, folded: Folded) -> list[tuple[int, bool]]:
    cuts = cuts_of(text, may_be_long=len(folded.text) > WHOLE)
    return [(bisect_left(folded.origins, offset), is_line) for offset, is_line in cuts] if folded.origins else cuts


def _for_terms(text: str) -> str | None:
    """The text as a list is matched against it. None where the engine can't: it has lines, or its offsets move."""
    if has_line_break(text) or len(text) > _LONGEST_LISTED_TEXT:
        return None
    if text.isascii():
        return text
    folded = fold(text)
    caseless = folded.text.casefold()
    stays = folded.origins is None and len(caseless) == len(text) and is_normalized("NFC", folded.text)
    return folded.text.replace("–", "-") if stays and "i\u0307" not in caseless else None


def _term_table(matcher: Matcher) -> Arrays:
    """The list as the engine searches it, made once."""
    from toolkit.native import _engine

    if matcher not in _TERM_TABLES:
        keys, kinds, labels = matcher.entries()
        words = sum(key.count("\n") for key in keys)
        # The seed is new each time, so that no text can be made to collide.
        table = {"slots": np.zeros((words * 3 // 2 + 8, 3), np.int32), "seed": integers([randbits(31)])}
        _engine.index_terms(keys, table | {"kinds": integers(kinds), "labels_from_1": integers(labels) + 1})
        _TERM_TABLES[matcher] = table
    return _TERM_TABLES[matcher]
