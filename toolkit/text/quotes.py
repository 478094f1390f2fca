"""Where a quote stands in its text, for spans that come without offsets."""

from collections import defaultdict

from toolkit.text.offsets import is_inside_word
from toolkit.text.words import Splitter, split_words, words_without_offsets


class Quotable:
    """A quote matches whole words, however they are spaced or typeset."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = split_words(text, Splitter())
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, word in enumerate(self._words.words):
            self._numbers[word.casefold()].append(number)

    def places(self, quote: str) -> list[tuple[int, int]]:
        """Those in the quote's own case or, if there are none, in any. Likewise those that cut no word, as in BRCA1."""
        wanted = words_without_offsets(quote, Splitter())
        words, starts, ends = self._words
        found: dict[tuple[bool, bool], list[tuple[int, int]]] = defaultdict(list)
        for first in self._numbers.get(wanted[0].casefold(), ()) if wanted else ():
            own = words[first : first + len(wanted)]
            if list(map(str.casefold, own)) == list(map(str.casefold, wanted)):
                edges = (starts[first], ends[first + len(wanted) - 1])
                found[own != wanted, any(is_inside_word(self._text, edge) for edge in edges)].append(edges)
        return found[min(found)] if found else []
