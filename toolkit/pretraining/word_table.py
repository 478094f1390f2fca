"""A table of word vectors of our own: teachers read each word alone, and their states are cut to a few bits.

Its rows are the first teacher's pieces and the text's recurring words, as one WordPiece vocabulary. So a known word is
one look-up, and any other is the mean of its longest known parts.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import numpy as np
import tokenizers
import torch
from tokenizers import models, normalizers, pre_tokenizers
from torch import Tensor

from toolkit.distillation.budget import Stage
from toolkit.distillation.hub_encoders import HubEncoder
from toolkit.pretraining.projection import Projection
from toolkit.text.vectors import LARGEST_NIBBLE, Vectors

_UNKNOWN = "[UNK]"
_GOES_ON = "##"
_CHUNK_ROWS = 4096
_PROJECTION_ROWS = 50_000
# The step that suits 15 levels of a normal distribution, in standard deviations (Max 1960).
_STEP = 0.353


def build_word_table(
    teachers: Sequence[HubEncoder], words: Iterable[str], width: int, seconds: float | None
) -> Vectors:
    """`words` are in order of frequency. When `seconds` are over, the table has the rows that were read by then."""
    readers = list(map(_Reader, teachers))
    normalizer = _normalizer(teachers[0].tokenizer)
    rows = _rows(map(normalizer.normalize_str, words), readers[0].pieces)

    parts = []
    with Stage("the word table", seconds) as stage:
        for first in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[first : first + _CHUNK_ROWS]
            parts.append(torch.cat([reader.states(chunk) for reader in readers], 1).bfloat16())
            if stage.advance((first + len(chunk)) / len(rows)) >= 1:
                break
    table, scale = _quantized(_components(torch.cat(parts), width))

    numbers = {row: number for number, row in enumerate([_UNKNOWN, *rows[: len(table)]])}
    tokenizer = tokenizers.Tokenizer(models.WordPiece(numbers, unk_token=_UNKNOWN))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    unknown = ((1, 0), (0, 0))
    return Vectors(tokenizer, np.pad(table, unknown), whole_words=False, scale=np.pad(scale, unknown))


class _Reader:
    """Reads a row's text alone. A piece that the teacher has is given to it as that piece."""

    def __init__(self, teacher: HubEncoder) -> None:
        self._teacher = teacher
        self.pieces = _pieces(teacher.tokenizer)
        anchor = teacher.tokenizer.encode("a")
        own = [place for place, is_special in enumerate(anchor.special_tokens_mask) if not is_special]
        self._before = anchor.ids[: own[0]]
        self._after = anchor.ids[own[-1] + 1 :]

    def states(self, rows: Sequence[str]) -> Tensor:
        texts = [" " + row.removeprefix(_GOES_ON) for row in rows]
        encodings = self._teacher.tokenizer.encode_batch(texts, add_special_tokens=False)
        room = self._teacher.window - len(self._before) - len(self._after)
        ids = []
        counted = []
        for row, encoding in zip(rows, encodings, strict=True):
            own = [self.pieces[row]] if row in self.pieces else encoding.ids[:room]
            ids.append([*self._before, *own, *self._after] or [0])
            counted.append([0] * len(self._before) + [1] * len(own) + [0] * len(self._after) or [0])
        return self._teacher.mean_states(ids, counted)


def _pieces(tokenizer: tokenizers.Tokenizer) -> dict[str, int]:
    """A tokenizer's pieces as WordPiece writes them, whatever its kind: decoding shows which follow a space."""
    anchor = tokenizer.encode("a", add_special_tokens=False).ids
    numbers = sorted(tokenizer.get_vocab(with_added_tokens=False).values())
    before = tokenizer.decode(anchor)
    pieces: dict[str, int] = {}
    for number, decoded in zip(numbers, tokenizer.decode_batch([[*anchor, own] for own in numbers]), strict=True):
        text = decoded.removeprefix(before)
        if text.strip() and "\ufffd" not in text:  # that is a part of a character's bytes
            pieces.setdefault(text[1:] if text[0] == " " else _GOES_ON + text, number)
    return pieces


def _normalizer(tokenizer: tokenizers.Tokenizer) -> normalizers.Normalizer:
    """The table tells apart what its first teacher does."""

    def reads_alike(first: str, second: str) -> bool:
        return bool(tokenizer.encode(first).ids == tokenizer.encode(second).ids)

    lowercase = reads_alike("A", "a")
    return normalizers.BertNormalizer(True, False, strip_accents=reads_alike("é", "e"), lowercase=lowercase)


def _rows(words: Iterable[str], pieces: Iterable[str]) -> list[str]:
    """The most needed first: single characters, and then words and pieces in turn."""
    splitting = pre_tokenizers.BertPreTokenizer()

    def can_be_found(row: str) -> bool:
        text = row.removeprefix(_GOES_ON)
        written = text if text == row else "a" + text
        return bool(text) and [part for part, _ in splitting.pre_tokenize_str(written)] == [written]

    characters = [piece for piece in pieces if len(piece.removeprefix(_GOES_ON)) == 1]
    alone = [piece.removeprefix(_GOES_ON) for piece in characters]
    in_turn = chain.from_iterable(zip_longest(words, pieces, fillvalue=""))
    return list(filter(can_be_found, dict.fromkeys(chain(characters, alone, in_turn))))


def _components(states: Tensor, width: int) -> np.ndarray:
    """The principal components, turned so that each has the same variance and needs the same few bits."""
    sample = states[:: max(len(states) // _PROJECTION_ROWS, 1)].float()
    projection = Projection.fit(sample, width)
    components = torch.cat([projection(part.float()) for part in states.split(_CHUNK_ROWS)]).float().numpy()
    side = components.shape[1]
    rotation, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((side, side), np.float32))
    return np.asarray(components @ rotation)


def _quantized(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers of 4 bits, and a scale for each row that half precision holds exactly."""
    spread = np.sqrt(np.square(table).mean(1, keepdims=True))
    scale = np.maximum(_STEP * spread, 1e-3).astype(np.float16).astype(np.float32)
    return np.round(table / scale).clip(-LARGEST_NIBBLE, LARGEST_NIBBLE).astype(np.int8), scale
