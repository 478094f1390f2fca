"""Which inputs to label next: those that the model is least sure of, for their length, and unlike each other.

One pass keeps a shortlist of the most uncertain. From that, inputs are chosen one by one, and the words of each count
for less in the others, since labelling it will have taught them. While a label is unknown or rare, a share of
the batch explores for it instead.
"""

import heapq
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from math import ceil
from pathlib import Path

import numpy as np

from toolkit.decoding.predictor import Predictor
from toolkit.io.inputs import Failed
from toolkit.io.rows import Record, chunks
from toolkit.reports.exploring import Lacking, explored
from toolkit.task import Task, TellsUncertainty
from toolkit.text.words import nfc, scored_words

SHORTLIST_FACTOR = 20
LEAST_SHORTLIST = 2000
# Opening an input costs an annotator about as much as reading this many words.
_OVERHEAD_WORDS = 3
# What a word's uncertainty is still worth once an input with that word is chosen.
_COVERED = 0.3


@dataclass
class Candidate:
    """`doubts` has, for each word, the chance that it is tagged wrongly. Other tasks have one for the whole output."""

    record: Record
    prediction: Record
    doubts: np.ndarray | float

    @property
    def uncertainty(self) -> float:
        if isinstance(self.doubts, float):
            return self.doubts
        return float(self.doubts.sum()) / (len(self.doubts) + _OVERHEAD_WORDS)


def fingerprint(task: Task, record: Record) -> bytes:
    """Equal for inputs that differ only in case, spacing and punctuation, as a CoNLL file's do from the raw text."""
    if not task.schema.reads_text:
        return blake2b(Path(record[task.inputs[0]]).read_bytes(), digest_size=12).digest()
    texts = (_letters(record[name].casefold()) for name in task.inputs)
    return blake2b("\n".join(texts).encode(), digest_size=12).digest()


def _letters(text: str) -> str:
    """A text with neither letters nor digits goes by its signs."""
    return "".join(scored_words(text) or nfc(text).split())


def suggest(
    task: Task,
    predictor: Predictor,
    records: Iterable[Record],
    number: int,
    excluded: Container[bytes] = (),
    counts: Counter[str] | None = None,
    lacking: Lacking | None = None,
) -> list[Candidate]:
    """The best first. `counts` is filled with how many inputs were `read`, `blank` and `excluded`."""
    size = max(SHORTLIST_FACTOR * number, LEAST_SHORTLIST)
    sample: dict[bytes, Candidate] = {}
    fresh = _fresh(task, records, excluded, Counter() if counts is None else counts)
    candidates = (candidate for chunk in chunks(fresh) for candidate in _candidates(task, predictor, chunk))
    shortlist = _shortlist(task, _sampling(task, candidates, sample, size) if lacking else candidates, size)
    doubted = [shortlist[index] for index in _varied([_worths(task, predictor, one) for one in shortlist], number)]
    if not lacking:
        return doubted

    # The two kinds take turns, each by its share.
    drawn = [sample[key] for key in sorted(sample)[:size]]
    texts = [one.record["text"] for one in drawn]
    found = [drawn[index] for index in explored(texts, lacking, ceil(lacking.share * number))]
    turns = [(rank / lacking.share, one) for rank, one in enumerate(found)]
    turns += [((rank + 1) / max(1 - lacking.share, 1e-6), one) for rank, one in enumerate(doubted)]
    in_turn = (one for _, one in sorted(turns, key=lambda turn: turn[0]))
    return list({fingerprint(task, one.record): one for one in in_turn}.values())[:number]


def _sampling(
    task: Task, candidates: Iterable[Candidate], sample: dict[bytes, Candidate], size: int
) -> Iterator[Candidate]:
    """Passes them on, and keeps in `sample` at least the `size` with the lowest fingerprints, which are random ones."""
    for candidate in candidates:
        sample.setdefault(fingerprint(task, candidate.record), candidate)
        for key in sorted(sample)[size:] if len(sample) > 2 * size else ():
            del sample[key]
        yield candidate


def _fresh(task: Task, records: Iterable[Record], excluded: Container[bytes], counts: Counter[str]) -> Iterator[Record]:
    for record in records:
        counts["read"] += 1
        if type(record) is Failed:
            continue
        if not all(record[name].strip() for name in task.inputs):
            counts["blank"] += 1
        elif excluded and fingerprint(task, record) in excluded:
            counts["excluded"] += 1
        else:
            yield record


def _candidates(task: Task, predictor: Predictor, records: list[Record]) -> Iterator[Candidate]:
    if isinstance(task, TellsUncertainty):
        judged = task.uncertainty(records, predictor)
    else:
        judged = [(prediction, _doubt(prediction)) for prediction in task.predict(records, predictor)]
    for record, (prediction, doubts) in zip(records, judged, strict=True):
        # A copy, since a view would keep its whole chunk's array alive.
        yield Candidate(record, prediction, doubts if isinstance(doubts, float) else doubts.copy())


def _doubt(prediction: Record) -> float:
    """Where a task gives no score, all inputs are equally uncertain, and variety decides."""
    return 1.0 - float(prediction.get("score", 0.0))


def _shortlist(task: Task, candidates: Iterable[Candidate], size: int) -> list[Candidate]:
    """The most uncertain distinct inputs, in the order in which they came."""
    heap: list[tuple[float, int, bytes, Candidate]] = []
    held: set[bytes] = set()
    for position, candidate in enumerate(candidates):
        uncertainty = candidate.uncertainty
        if len(heap) == size and uncertainty <= heap[0][0]:
            continue
        key = fingerprint(task, candidate.record)
        if key in held:
            continue
        held.add(key)
        heapq.heappush(heap, (uncertainty, -position, key, candidate))
        if len(heap) > size:
            held.remove(heapq.heappop(heap)[2])
    return [candidate for *_, candidate in sorted(heap, key=lambda entry: -entry[1])]


def _worths(task: Task, predictor: Predictor, candidate: Candidate) -> dict[str, float]:
    """What each distinct word adds to the candidate's uncertainty. An image goes by the words of its caption."""
    text = candidate.record[task.inputs[0]] if task.schema.reads_text else task.view.plain_text(candidate.prediction)
    words = [word.casefold() for word in predictor.tokenizer.split_words(text).words]
    if isinstance(candidate.doubts, float):
        return dict.fromkeys(words, candidate.doubts / max(len(set(words)), 1))
    worths: dict[str, float] = {}
    for word, doubt in zip(words, candidate.doubts.tolist(), strict=True):
        worths[word] = max(worths.get(word, 0.0), doubt / (len(words) + _OVERHEAD_WORDS))
    return worths


def _varied(worths: list[dict[str, float]], number: int) -> list[int]:
    """Greedy choice. A gain can only fall, so one is worked out again only when it comes up first (Minoux 1978)."""
    weights: dict[str, float] = {}

    def gain(index: int) -> float:
        return sum(worth * weights.get(word, 1.0) for word, worth in worths[index].items())

    queue = [(-gain(index), index) for index in range(len(worths))]
    heapq.heapify(queue)
    chosen: list[int] = []
    while queue and len(chosen) < number:
        _, index = heapq.heappop(queue)
        entry = (-gain(index), index)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
            continue
        chosen.append(index)
        for word in worths[index]:
            weights[word] = _COVERED * weights.get(word, 1.0)
    return chosen
