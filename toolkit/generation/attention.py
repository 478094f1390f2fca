"""The chosen hypothesis's attention, from pieces to words."""

from itertools import pairwise

import numpy as np

from toolkit.data.lexicon import START
from toolkit.data.rows import Record
from toolkit.data.tokenizer import Tokenizer
from toolkit.data.words import join_words
from toolkit.generation.mending import mended
from toolkit.generation.task import Output, spelling_of
from toolkit.views import drawings

_WIDEST_GRID = 45


def _words(pieces: list[int], tokenizer: Tokenizer) -> tuple[list[str], list[int]]:
    """The words, and the first piece of each."""
    spelling, ids = spelling_of(tokenizer), np.array(pieces)
    previous = np.array([START, *pieces[:-1]])
    begins = spelling.begins_word(ids, previous, spelling.blank[previous])
    firsts = [0, *(np.flatnonzero(begins[1:]) + 1).tolist()]
    return [tokenizer.decode(pieces[a:b]).strip() for a, b in pairwise([*firsts, len(pieces)])], firsts


def word_attention(output: Output, source: list[int] | None, tokenizer: Tokenizer) -> Record:
    """`weights` has a row for each written word, over the source's words or, without a source, over the regions."""
    if not output.pieces or output.traces["attention"].shape[1] == 1:
        return {}
    weights, copied = output.traces["attention"], np.zeros(len(output.pieces))
    if source is not None and "copying" in output.traces:
        copying = output.traces["copying"]
        weights = weights * (1 - copying.sum(1, keepdims=True)) + copying
        copied = (copying[:, : len(source)] * (np.array(output.pieces)[:, None] == source)).sum(1)
    target, firsts = _words(output.pieces, tokenizer)
    sizes = np.diff([*firsts, len(output.pieces)])
    target = [mended(word, output.copies) for word in target]
    # By bytes, so that a copied full stop doesn't make its word a copy.
    lengths = np.array([len(tokenizer.piece_bytes[piece]) for piece in output.pieces])
    is_copy = np.add.reduceat(copied * lengths, firsts) > 0.45 * np.add.reduceat(lengths, firsts)
    found = {"target": target, "copied": is_copy.tolist()}
    weights = np.add.reduceat(weights, firsts) / sizes[:, None]
    if source is not None:
        found["source"], firsts = _words(source, tokenizer)
        weights = np.add.reduceat(weights[:, : len(source)], firsts, 1)
    return found | {"weights": weights.round(3).tolist()}


def draw_pair(record: Record) -> str:
    parts, shown = [drawings.lead(record["target"], record["score"])], list(filter(None, record["attention"]))
    if not shown:
        parts.append(drawings.paragraph(record["source"]))
    for own in shown:
        drawn = drawings.grid(own["target"], own["source"], own["weights"], own["copied"])
        if len(own["source"]) > _WIDEST_GRID:
            text, offsets = join_words(own["source"])
            parts.append(drawings.heated_text(text, offsets, np.max(own["weights"], 0)))
        parts.append(drawn)
    if shown:
        copied = " Orange words were copied from the source." * any(any(own["copied"]) for own in shown)
        parts.append(drawings.paragraph(f"Each row shows where a written word looked.{copied}", "note"))
    if record.get("truncated"):
        parts.append(drawings.paragraph("The source was longer than the model reads, so its end was left out.", "note"))
    return "".join(parts)
