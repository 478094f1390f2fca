"""Label consistency within a document: a name that is clear in one sentence settles its label in another.

It follows Krishnan and Manning 2006, but votes on the spans already found, so it needs no second pass of the network.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import exp

from toolkit.io.rows import Record, document_of

from .nesting import Found

#: The log-odds that unanimous votes add to a label.
VOTE_WEIGHT = 2.5
# A shorter text that belongs to no document is taken for one sentence.
_SHORTEST_DOCUMENT = 250
# So that one doubtful vote counts for little.
_SMOOTHING = 0.5


def documents(records: Sequence[Record]) -> Iterator[list[int]]:
    """The indices of each run of records from one document, and of each long text that is part of none."""
    if max(map(len, records), default=1) == 1:  # bare texts, which are many and cost little each
        yield from ([index] for index, record in enumerate(records) if len(record["text"]) >= _SHORTEST_DOCUMENT)
        return
    for document, run in groupby(range(len(records)), lambda index: document_of(records[index])):
        if not document:
            yield from ([index] for index in run if len(records[index]["text"]) >= _SHORTEST_DOCUMENT)
        else:
            yield list(run)


def with_memory(records: Sequence[Record], found: list[list[Found]], weight: float) -> list[list[Found]]:
    """The same spans, with the labels that their documents make likeliest."""
    revised = list(found)
    for document in documents(records):
        # Each span votes for its label, with its probability, under each of its capitalized words.
        votes: dict[str, dict[int, float]] = {}
        names = {index: [_names(records[index]["text"], span) for span in found[index]] for index in document}
        for index in document:
            for (_, _, label, _, probability), words in zip(found[index], names[index], strict=True):
                for word in words:
                    tally = votes.setdefault(word, {})
                    tally[label] = tally.get(label, 0.0) + probability

        for index in document:
            pairs = zip(found[index], names[index], strict=True)
            revised[index] = [_revised(span, [votes[word] for word in words], weight) for span, words in pairs]
    return revised


def _names(text: str, span: Found) -> set[str]:
    return {word.casefold() for word in text[span[0] : span[1]].split() if word[0].isupper()}


def _revised(span: Found, tallies: list[dict[int, float]], weight: float) -> Found:
    if all(len(tally) == 1 for tally in tallies):  # nothing disagrees
        return span
    start, end, label, level, probability = span

    # A label's support is its largest share of the other spans' votes on any of these words.
    support: dict[int, float] = {}
    for tally in tallies:
        others = tally | {label: tally[label] - probability}
        total = sum(others.values()) + _SMOOTHING
        for candidate, votes in others.items():
            support[candidate] = max(support.get(candidate, 0.0), votes / total)

    # Half of the model's doubt is taken to be about the label, and half about the edges.
    doubt = (1 - probability) / 2
    own = probability * exp(weight * support.pop(label))
    rival = max(sorted(support), key=support.__getitem__)
    other = doubt * exp(weight * support[rival])
    return Found(start, end, rival, level, other / (own + other + doubt)) if other > own else span
