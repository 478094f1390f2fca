"""The chosen hypothesis's attention, from pieces to words."""

from itertools import pairwise

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.lexicon import START
from toolkit.text.tokenizer import Tokenizer

from .task import Output, utf8_constraint


def _words(pieces: list[int], tokenizer: Tokenizer) -> tuple[list[str], list[int]]:
    """The words, and the first piece of each."""
    utf8 = utf8_constraint(tokenizer)
    previous = np.array([START, *pieces[:-1]])
    begins = utf8.begins_word(np.array(pieces), previous, utf8.blank[previous])
    firsts = [0, *(np.flatnonzero(begins[1:]) + 1).tolist()]
    return [tokenizer.decode(pieces[a:b]).strip() for a, b in pairwise([*firsts, len(pieces)])], firsts


def piece_attention(output: Output) -> np.ndarray:
    """(U, T): where each piece looked, by the decoder's attention if it was written and the pointer's if copied."""
    weights = output.traces["attention"]
    if "copying" not in output.traces:
        return weights
    copying = output.traces["copying"]
    return np.asarray(weights * (1 - copying.sum(1, keepdims=True)) + copying)


def word_attention(output: Output, source: list[int] | None, tokenizer: Tokenizer) -> Record:
    """`weights` has a row for each written word, over the source's words or, without a source, over the regions."""
    if not output.pieces or output.traces["attention"].shape[1] == 1:
        return {}
    weights = piece_attention(output)
    copied = np.zeros(len(output.pieces))
    if source is not None and "copying" in output.traces:
        copying = output.traces["copying"]
        copied = (copying[:, : len(source)] * (np.array(output.pieces)[:, None] == source)).sum(1)
    target, firsts = _words(output.pieces, tokenizer)
    sizes = np.diff([*firsts, len(output.pieces)])
    # By bytes, so that a copied full stop doesn't make its word a copy.
    lengths = np.array([len(tokenizer.piece_bytes[piece]) for piece in output.pieces])
    is_copy = np.add.reduceat(copied * lengths, firsts) > 0.45 * np.add.reduceat(lengths, firsts)
    found = {"target": target, "copied": is_copy.tolist()}
    weights = np.add.reduceat(weights, firsts) / sizes[:, None]
    if source is not None:
        found["source"], firsts = _words(source, tokenizer)
        weights = np.add.reduceat(weights[:, : len(source)], firsts, 1)
    return found | {"weights": weights.round(3).tolist()}
