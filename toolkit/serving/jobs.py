"""A request as a piece of work, with an estimate of its cost. This runs on the event loop, so it reads no word."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from toolkit.io.rows import Record
from toolkit.serving import limits
from toolkit.serving.guards import Refused
from toolkit.serving.schema import INLINE_OPTIONS, Question
from toolkit.task import Searches, Task

# A cost is in bytes of text to tag. It only has to tell a sentence from a page, and a page from a book.
INPUT_COST = 20
IMAGE_COST = 10_000
PASSAGE_COST = 1000
# What the model doesn't read, such as a record's other keys, is still checked and sent back.
BODY_BYTES_PER_COST = 64
_BYTES_PER_WORD = 6
_USUAL_PASSAGES = 10


@dataclass(eq=False)
class Job:
    name: str
    inputs: list[str | Record]
    options: dict[str, Any]
    drawn: bool
    cost: int
    #: Whether it must share no prediction with another request, because one could change the other's outputs.
    alone: bool = False
    #: Set once nobody waits for the reply.
    abandoned: bool = False

    def goes_with(self, other: "Job") -> bool:
        if self.alone or other.alone:
            return False
        return (self.name, self.drawn, self.options) == (other.name, other.drawn, other.options)


def new_job(
    question: Question, body_bytes: int, name: str, task: Task, defaults: Mapping[str, Any], drawn: bool
) -> Job:
    """Raises `Refused` for a request that is past a limit."""
    options = question.options()
    if "documents" in defaults and all(_is_complete(item, task) for item in question.inputs):
        options.setdefault("documents", None)  # questions that bring their contexts are answered from those
    chosen = {**defaults, **options}
    share = limits.DRAWN_SHARE if drawn else 1
    inputs = len(question.inputs)
    beam = _beam(task, chosen)

    if task.schema.reads_text:
        size = sum(_text_bytes(item, task) for item in question.inputs)
        _check_text(size, text_limit(task, chosen, drawn), beam)
        # A least length keeps the search going, however short its source.
        cost = (size + INPUT_COST * inputs) * beam * max(1, chosen.get("min_length", 0) // 10)
    else:
        if inputs > limits.IMAGES * share:
            raise Refused(
                413, f"The request has {inputs} images, and the limit is {limits.IMAGES * share:.0f}. Send fewer."
            )
        cost = IMAGE_COST * inputs

    if chosen.get("documents") is not None:
        cost += PASSAGE_COST * inputs * chosen.get("passages", _USUAL_PASSAGES)
    brings_data = any(map(options.get, INLINE_OPTIONS))
    cost += body_bytes if brings_data else body_bytes // BODY_BYTES_PER_COST
    # Tables that compare as equal may differ in their order, which settles ties.
    alone = brings_data or not all(_is_bare(item, task) for item in question.inputs)
    return Job(name, question.inputs, options, drawn, cost, alone)


def text_limit(task: Task, options: Mapping[str, Any], drawn: bool) -> int:
    """The most bytes of text in one request."""
    most = min(limits.TEXT_BYTES, limits.SEARCHED_BYTES / _beam(task, options))
    return int(most * (limits.DRAWN_SHARE if drawn else 1))


def _is_bare(item: str | Record, task: Task) -> bool:
    """Any other key may tie a record to its neighbours, as `doc_id` does, and `file` with `offset`."""
    return isinstance(item, str) or all(key == "id" or key in task.inputs for key in item)


def _is_complete(item: str | Record, task: Task) -> bool:
    return isinstance(item, dict) and all(item.get(field) for field in task.inputs)


def _beam(task: Task, options: Mapping[str, Any]) -> int:
    return task.hypotheses(options) if isinstance(task, Searches) else 1


def _text_bytes(item: str | Record, task: Task) -> int:
    if isinstance(item, str):
        texts = [item]
    elif task.inputs[0] in item:
        texts = [item[field] for field in task.inputs if isinstance(item.get(field), str)]
    else:  # words that are split already, under a key that only the task knows
        words = chain.from_iterable(value for value in item.values() if isinstance(value, list))
        texts = [" ".join(word for word in words if isinstance(word, str))]
    return sum(len(text) if text.isascii() else len(text.encode(errors="surrogatepass")) for text in texts)


def _check_text(size: int, most: int, beam: int) -> None:
    if size <= most:
        return
    at_beam = f" at a beam of {beam}" if limits.SEARCHED_BYTES / beam < limits.TEXT_BYTES else ""
    words = int(round(most / _BYTES_PER_WORD, -3))
    raise Refused(
        413,
        f"The text is over the limit of {most / limits.MEGABYTE:.2g} MB{at_beam}, which is about {words:,} words of "
        f"English. It has {size / limits.MEGABYTE:.3g} MB. Send less at a time.",
    )
