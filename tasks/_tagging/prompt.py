"""Spans from a language model. It quotes them, since it can't count characters."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, repeat

from toolkit.distillation.prompt import BadReply, Prompt, list_of, object_of
from toolkit.io.rows import Record
from toolkit.text.quotes import Quotable

from .formats.records import span_record
from .nesting import in_order
from .task import TaggingTask

_NAMES = "Find every mention in the text that has one of the labels."
_TARGETS = "Find every thing that the text gives an opinion of, and label it with that opinion."
_WORDS = "Give every word of the text its label."
_QUOTING = (
    "Quote each exactly as the text spells it, in the text's order, and again each time that it stands there. "
    "If there is none, give an empty list."
)


class SpanPrompt(Prompt):
    def __init__(self, labels: Mapping[str, str], task: TaggingTask) -> None:
        super().__init__(labels)
        wanted = _NAMES if task.join_bare else _WORDS if task.state.every_word else _TARGETS
        self.instructions = f"{wanted} {_QUOTING}"
        self.answer_type = object_of("Spans", spans=list_of(object_of("Span", text=str, label=self.label_type)))
        self.nothing = {"spans": []}
        self._nests = task.levels > 1

    def answer(self, record: Record) -> Record:
        return {"spans": [{"text": span["text"], "label": span["label"]} for span in record["spans"]]}

    def pseudo_label(self, given: Record, answer: Record) -> Record:
        """A quote with one label stands for all its places, since models seldom repeat one. Longer quotes go first."""
        text = given["text"]
        labels_of = defaultdict(list)
        for span in answer["spans"]:
            labels_of[span["text"].strip()].append(self.known_label(span["label"]))

        quotable = Quotable(text)
        taken: set[int] = set()
        spans = []
        for quote in sorted(labels_of, key=len, reverse=True):
            labels = labels_of[quote]
            places = quotable.places(quote)
            if not places:
                raise BadReply("the reply quotes words that aren't in the text")
            free = [place for place in places if taken.isdisjoint(range(*place))]
            places = places if self._nests and len(labels) > len(free) else free
            if len(set(labels)) > 1 and len(labels) != len(places):
                raise BadReply("the reply gives one quote two labels, and not one for each place")
            for (start, end), label in zip(places, chain(labels, repeat(labels[0])), strict=False):
                taken.update(range(start, end))
                spans.append((start, end, label))
        return {"spans": [span_record(text, *span) for span in in_order(set(spans))]}
