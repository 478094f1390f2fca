"""Teaches a translator to copy, even where its data has hardly anything to copy.

In a few pairs of each batch, a word and its translation are both replaced by one made-up name or number. In a few
others the source word is replaced by its translation, which is how a glossary's terms are shown to the model
(code-switching, Song et al. 2019).
"""

import numpy as np

from toolkit.io.rows import Record
from toolkit.text.words import takes_space

_ONSETS = "b br c ch d dr f g gr h j k kw l m n ng p r s sh st sz t th tr v w x y z zb".split()  # noqa: SIM905
_VOWELS = "a a a e e e i i o o u y ia ie ou ai ei é ø".split()  # noqa: SIM905
_CODAS = ["", "", "", "", "", "n", "n", "r", "l", "s", "k", "m", "t", "x", "w", "rg", "nd", "tt", "q"]


def find_translations(examples: list[Record]) -> dict[str, str]:
    """Each source word's surest translation, where the two mostly occur together (a Dice coefficient over 0.5)."""
    from scipy import sparse

    def occurrences(side: str) -> tuple[list[str], sparse.csr_array]:
        index: dict[str, int] = {}
        cells = [
            (row, index.setdefault(word, len(index)))
            for row, example in enumerate(examples)
            for word in dict.fromkeys(example[side])
            if word.isalnum()
        ]
        places = np.array(cells, np.int64).reshape(-1, 2).T
        return list(index), sparse.csr_array((np.ones(len(cells)), tuple(places)), (len(examples), len(index)))

    sources, in_source = occurrences("source")
    targets, in_target = occurrences("target")
    together = (in_source.T @ in_target).tocoo()
    dice = 2 * together.data / (in_source.sum(0)[together.row] + in_target.sum(0)[together.col])
    sure = np.flatnonzero((dice > 0.5) & (together.data >= 3))
    found = {sources[together.row[i]]: targets[together.col[i]] for i in sure[np.argsort(dice[sure], kind="stable")]}
    # The commonest words are articles and the like, where no name could stand.
    common = {word for word, count in zip(sources, in_source.sum(0), strict=True) if count > 0.3 * len(examples)}
    return {source: target for source, target in found.items() if source not in common}


def _made_up_number(random: np.random.Generator) -> str:
    number = int(random.integers(10 ** random.integers(1, 7)))
    form = random.random()
    if form < 0.6:
        return str(number)
    if form < 0.7:
        return f"{number:,}"
    separator = random.choice([".", ".", ":", ","])
    fraction = "".join(map(str, random.integers(10, size=random.integers(1, 4))))
    return f"{number % 1000}{separator}{fraction}"


def _made_up(random: np.random.Generator) -> list[str]:
    def pick(options: list[str]) -> str:
        return options[random.integers(len(options))]

    if random.random() < 0.35:
        return [_made_up_number(random)]
    names = (
        "".join(pick(_ONSETS) + pick(_VOWELS) + pick(_CODAS) for _ in range(random.integers(1, 4)))
        for _ in range(1 + (random.random() < 0.25))
    )
    return [name[len(name) > 3 and random.random() < 0.2 :].capitalize() for name in names]


def _replaced(words: list[str], start: int, stop: int, name: list[str]) -> list[str]:
    joined = [""] if start and not takes_space(words[start]) and words[start - 1].strip() else []
    return [*words[:start], *joined, *name, *words[stop:]]


def _aligned_words(example: Record, translations: dict[str, str]) -> list[tuple[int, int]]:
    """The places of each word and its translation, where both occur just once."""
    source = example["source"]
    target = example["target"]
    places = []
    for place, word in enumerate(source):
        translation = word if word[:1].isdigit() else translations.get(word)
        if translation and source.count(word) == 1 == target.count(translation):
            places.append((place, target.index(translation)))
    return places


def with_made_up_name(example: Record, translations: dict[str, str], random: np.random.Generator) -> Record:
    aligned = _aligned_words(example, translations)
    if not aligned:
        return example
    here, there = aligned[random.integers(len(aligned))]
    name = _made_up(random)
    # A name often stands without the article before it: "A man runs" becomes "Zorba runs".
    wider = int(min(here, there) > 0 and random.random() < (0.7 if here == there == 1 else 0.2))
    return {
        "source": _replaced(example["source"], here - wider, here + 1, name),
        "target": _replaced(example["target"], there - wider, there + 1, name),
    }


def code_switched(example: Record, translations: dict[str, str], random: np.random.Generator) -> Record:
    aligned = _aligned_words(example, translations)
    if not aligned:
        return example
    here, there = aligned[random.integers(len(aligned))]
    source = _replaced(example["source"], here, here + 1, [example["target"][there]])
    return example | {"source": source}


def without_full_stop(example: Record) -> Record:
    """Headings, buttons and subtitles end in none, and a model that has never seen that doesn't know where to stop."""
    sides = {side: example[side] for side in ("source", "target")}
    if all(len(units) > 1 and units[-1] in (".", "。", "!", "！") and units[-2].strip() for units in sides.values()):
        return example | {side: units[:-1] for side, units in sides.items()}
    return example
