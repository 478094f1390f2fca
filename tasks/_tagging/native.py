"""The tagger on the native engine, which takes text or words and gives spans."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from toolkit.io.rows import Record
from toolkit.native.characters import classify
from toolkit.native.runner import Comparison, NativeBackend, floats, integers, padded
from toolkit.text.padding import length_mask
from toolkit.text.tokenizer import Arrays

from .decoding import Decoded, TaggerBackend
from .schemes import allowed_transitions, of_level, tag_count
from .task import TaggingTask
from .windows import WHOLE, has_line_break

# A span's two ends, its label's index, its level and its probability.
Span = tuple[int, int, int, int, float]
# Less is done sooner than a thread has started and filled its cache.
_LEAST_WORDS = 1500
_LEAST_CHARACTERS = 6 * _LEAST_WORDS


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

    def tag_texts(self, texts: list[str]) -> list[list[Span] | None]:
        """Each text's spans by their offsets, or None for a text that must be read in windows."""

        def tag(part: slice) -> Any:
            return self.engine.run("tag_texts", (read[part], splitter.cuts, WHOLE, classify))

        # A line break is for the windows to judge, so such a text is handed over as it is, and comes back untagged.
        splitter = self.tokenizer.splitter
        unusual = (number for number, text in enumerate(texts) if not text.isascii() and not has_line_break(text))
        folded = {number: splitter.fold(texts[number]) for number in unusual}
        read = [folded[number].text if number in folded else text for number, text in enumerate(texts)]
        found = self.in_parts(tag, list(map(len, read)), _LEAST_CHARACTERS)
        for number, own in folded.items():
            if own.origins and found[number]:
                found[number] = [(own.start(start), own.end(end), *rest) for start, end, *rest in found[number]]
        return found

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
