"""A generator on the native engine: the whole beam search, or its two methods for a search in Python."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from toolkit.config.groups import BackboneSettings
from toolkit.decoding.beam import Hypothesis, ranked
from toolkit.decoding.copying import SURE, CopyConstraint
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.repetition import PHRASE_PIECES, Bounds
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.io.rows import Record
from toolkit.native.runner import Comparison, NativeBackend, floats, integers
from toolkit.text.lexicon import START
from toolkit.text.tokenizer import Arrays

from .task import GeneratingTask, GeneratorBackend, plain_units, utf8_constraint

# A source's memory takes whole panels of rows.
_PANEL = 16
# Fewer sources are done sooner than a thread has started.
_LEAST_SOURCES = 4
_COMPARED_STEPS = 4


class NativeGenerator(NativeBackend[GeneratingTask[Any, Any]], GeneratorBackend):
    head = "generator"

    @classmethod
    def lacks(cls, task: GeneratingTask[Any, Any], backbone: BackboneSettings) -> str | None:
        decoder = task.settings.decoder
        if decoder.kind != "parallel":
            return f"{decoder.kind} decoder"
        if decoder.attention != "dot":
            return f"decoder with the attention {decoder.attention}"
        return super().lacks(task, backbone) if decoder.cell == "gru" else f"{decoder.cell} cell"

    @classmethod
    def rearranged(cls, weights: Arrays, backbone: BackboneSettings) -> Arrays:
        """The previous piece's part of the maxout is cached, so it is a matrix of its own."""
        of_piece, rest = np.hsplit(weights["maxout.linear.weight"], [backbone.embedding])
        return weights | {"maxout.of_piece.weight": of_piece, "maxout.linear.weight": rest}

    @cached_property
    def _shortlist(self) -> np.ndarray:
        return self.task.shortlist(self.tokenizer)

    def head_arrays(self) -> Arrays:
        utf8 = utf8_constraint(self.tokenizer)
        # In the order of engine/hypotheses.h.
        kinds = np.stack([utf8.blank, utf8.spaced, utf8.unspaced, utf8.continues, utf8.numeric], 1)
        return {
            "heads": integers([self.task.settings.decoder.heads]),
            "shortlist": integers(self._shortlist),
            "utf8_after": integers(utf8.after),
            "piece_kinds": integers(np.packbits(kinds, 1, "little")),
        }

    def search(
        self,
        inputs: Arrays,
        limits: np.ndarray,
        utf8: Utf8Constraint,
        settings: SearchSettings,
        copies: CopyConstraint | None,
        bounds: Bounds,
    ) -> list[list[Hypothesis]]:
        rules = {
            "width": integers([max(settings.beam, settings.n_best)]),
            "min_length": integers([settings.min_length]),
            "max_length": integers([settings.max_length or 0]),
            "no_repeat_ngram": integers([settings.no_repeat_ngram]),
            "prune": floats([settings.prune if settings.n_best == 1 else 0]),
            "sure": floats([SURE]),
            "phrase_pieces": integers([PHRASE_PIECES]),
        }
        remaining = copies.remaining if copies else np.zeros_like(inputs["mask"])

        def search_part(part: slice) -> Any:
            own = {name: array[part] for name, array in inputs.items()}
            arrays = _positions(own) | rules | {"limits": integers(limits[part])}
            arrays["source"] = integers(arrays["ids"][:, 0])
            arrays["remaining"] = integers(remaining[part][own["mask"]])
            arrays |= {name: integers(own) for name, own in bounds.take(part)._asdict().items()}
            return self.engine.run("search", (arrays,))

        found = self.in_parts(search_part, [1] * len(limits), _LEAST_SOURCES)
        return [ranked([Hypothesis(pieces, total, gap, {}) for pieces, total, gap in own], settings) for own in found]

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self._step(inputs) if method == "step" else self._encode(inputs)

    def _encode(self, inputs: Mapping[str, Any]) -> Arrays:
        arrays = _positions(inputs)
        rows = -(-arrays["lengths"] // _PANEL) * _PANEL
        keys = ("decoder.alignment.key.weight", "pointer.key.weight")
        width = self.weights[keys[0]].shape[1] + sum(len(self.weights.get(name, ())) for name in keys)
        arrays["places"] = integers(rows.cumsum() - rows)
        arrays["memory"] = np.zeros((rows.sum(), width), np.float32)
        arrays["state"] = np.empty((len(rows), len(self.weights["bridge.weight"])), np.float32)
        self.engine.run("encode", (arrays,))
        # A search picks rows of each result. All of them refer to the one memory, so that it is never copied.
        memory = np.empty(len(rows), object)
        memory.fill(arrays["memory"])
        return {
            "memory": memory,
            "places": arrays["places"],
            "lengths": arrays["lengths"],
            "source": integers(inputs["ids"][..., 0]),
            "state": arrays["state"][:, None],
        }

    def _step(self, inputs: Mapping[str, Any]) -> Arrays:
        sources, beam = inputs["previous"].shape
        rows = sources * beam
        count = min(int(inputs["count"]), self._shortlist.sum())
        results = {
            "state": np.array(inputs["state"], np.float32, order="C").reshape(rows, -1),
            "pieces": np.empty((rows, count), np.int32),
            "scores": np.empty((rows, count + 1), np.float32),
            "attention": np.zeros((rows, inputs["source"].shape[1]), np.float32),
            "copying": np.zeros((rows, inputs["source"].shape[1]), np.float32),
        }
        arrays = {name: integers(inputs[name]) for name in ("places", "lengths", "source")}
        arrays["memory"] = inputs["memory"][0]
        arrays["previous"] = integers(inputs["previous"].ravel())
        arrays["owners"] = integers(np.arange(rows) // beam)
        self.engine.run("step", (arrays | results,))
        results["next_state"] = results.pop("state")
        if not self.task.settings.decoder.copies:
            del results["copying"]
        return {name: result.reshape(sources, beam, -1) for name, result in results.items()}

    def compare(self, other: Any, records: list[Record]) -> Iterator[Comparison]:
        """Both take a few steps along the other's best pieces."""
        most = self.task.settings.decoder.max_source
        inputs = self.tokenizer.by_piece([plain_units(record["source"])[:most] for record in records])
        ours = self.run("encode", inputs)
        theirs = other.run("encode", inputs)
        asked = {"previous": np.full((len(records), 1), START), "count": np.array(4)}
        for _ in range(_COMPARED_STEPS):
            our_step = self.run("step", ours | asked)
            their_step = other.run("step", theirs | asked)
            for name in sorted(our_step.keys() - {"pieces"}):
                yield Comparison(name, our_step[name], other.array(their_step[name]))
            ours["state"] = our_step["next_state"]
            theirs["state"] = their_step["next_state"]
            asked["previous"] = other.array(their_step["pieces"])[..., 0]


def _positions(inputs: Mapping[str, Any]) -> Arrays:
    """The sources end to end, without padding."""
    mask = inputs["mask"]
    return {
        "ids": integers(inputs["ids"][mask]),
        "vectors": floats(inputs["vectors"][mask]),
        "lengths": integers(mask.sum(1)),
    }
