"""Whether text is English, which decides whether the English backbone is worth suggesting."""

from collections.abc import Iterable
from itertools import islice

from toolkit.text.words import scored_words

# Frequent in English and in no other common language, unlike "a", "in", "is", "of", "to" and "was".
_FUNCTION_WORDS = frozenset(
    """the and that with this from have has are were been which they their you your not but what when where who
    how would there about it she his my""".split()  # noqa: SIM905
)
_TEXTS = 1000
_CHARACTERS = 2000
# English news, tweets and abstracts have 0.08 to 0.2. German that quotes English titles has under 0.01.
_LEAST_SHARE = 0.04


def looks_english(texts: Iterable[str]) -> bool:
    """Judged by the beginnings of the first thousand texts."""
    words = [word for text in islice(texts, _TEXTS) for word in scored_words(text[:_CHARACTERS])]
    found = sum(word in _FUNCTION_WORDS for word in words)
    return found > _LEAST_SHARE * len(words)
