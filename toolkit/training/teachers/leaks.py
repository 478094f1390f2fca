"""Raw text that the model will be scored on must not be trained on."""

from collections import defaultdict
from collections.abc import Iterable

from toolkit.text.words import scored_words
from toolkit.training.datamodule import TaskDataModule

# A shorter text is inside many others by chance, so it counts only when it is the whole of the other.
_SHORTEST_PART = 5


def spelling(text: str) -> str:
    """The same for texts that differ only in case, spacing and punctuation."""
    return "".join(scored_words(text)) or text


class HeldTexts:
    """A text is `in` them if it is one of them, holds the whole of one, or is wholly a part of one."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        #: By their opening words, the lengths of the held texts.
        self._lengths: dict[int, set[int]] = defaultdict(set)
        #: By each run of words, the held texts that have it.
        self._holders: dict[int, list[str]] = defaultdict(list)
        for text in texts:
            words = scored_words(text)
            spelled = "".join(words) or text
            if spelled in self._spellings:
                continue
            self._spellings.add(spelled)
            runs = _runs(words)
            if runs:
                self._lengths[runs[0]].add(len(words))
            for run in set(runs):
                self._holders[run].append(spelled)

    def __contains__(self, text: str) -> bool:
        words = scored_words(text)
        spelled = "".join(words) or text
        if spelled in self._spellings:
            return True
        runs = _runs(words)
        for first, run in enumerate(runs):
            for length in self._lengths.get(run, ()):
                if "".join(words[first : first + length]) in self._spellings:
                    return True
        fewest: list[str] = min((self._holders.get(run, []) for run in runs), key=len, default=[])
        return any(spelled in held for held in fewest)


def held_out_inputs(part: TaskDataModule) -> HeldTexts | set[str]:
    """The groups of the validation and test splits: texts, or the names of images."""
    schema = part.task.schema
    groups = (schema.group(record) for split in ("val", "test") for record in part.splits.parts.get(split, ()))
    return HeldTexts(groups) if schema.reads_text else set(groups)


def _runs(words: list[str]) -> list[int]:
    return list(map(hash, zip(*(words[skipped:] for skipped in range(_SHORTEST_PART)), strict=False)))
