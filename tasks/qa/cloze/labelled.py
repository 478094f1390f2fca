"""A labelled question, in words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolkit.data.rows import Record
from toolkit.text.offsets import covering
from toolkit.text.words import split_words


class Labelled(NamedTuple):
    """The answer is `context[first:stop]`."""

    question: list[str]
    context: list[str]
    first: int
    stop: int


def answered(records: Iterable[Record]) -> Iterator[Labelled]:
    for record in records:
        for answer in record["answers"][:1]:
            context = split_words(record["context"])
            first, stop = covering(context, answer["start"], answer["end"])
            if first < stop:
                yield Labelled(split_words(record["question"]).words, context.words, first, stop)
