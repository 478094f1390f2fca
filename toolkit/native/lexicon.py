"""How the engine finds a word's pieces and vectors.

It looks up plain ASCII words itself, where it knows the kind of every tokenizer. For all others it asks Python.
"""

import json
from enum import IntEnum
from typing import Any

import numpy as np

from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.words import nfc


class Scheme(IntEnum):
    """As in engine/pieces.h."""

    BYTE_PAIRS = 0
    BYTE_PAIRS_BY_RUN = 1
    WORD_PIECES = 2
    LOWER_WORD_PIECES = 3
    WHOLE_WORDS = 4


_SPACE_PIECE = "Ġ"
_LONGEST_PLAIN_WORD = 64


def vocabulary_arrays(tokenizer: Tokenizer) -> Arrays:
    """The tables for the engine's own look-up, which an export stores. There are none if it can't do that."""
    vocabularies = {"lexicon.pieces": _vocabulary(tokenizer.bpe.to_str(), whole_words=False, is_own=True)}
    for index, source in enumerate(tokenizer.vectors):
        vocabularies[f"lexicon.sources.{index}"] = _vocabulary(source.tokenizer_json, source.whole_words, is_own=False)
    if not all(vocabularies.values()):
        return {}
    return {f"{name}.{key}": array for name, arrays in vocabularies.items() for key, array in arrays.items()}


def vector_arrays(tokenizer: Tokenizer) -> Arrays:
    """The tables of pretrained vectors, which the engine shares with the tokenizer."""
    arrays = {"lexicon.source_count": np.array([len(tokenizer.vectors)], np.int32)}
    for index, source in enumerate(tokenizer.vectors):
        arrays[f"lexicon.sources.{index}.table"] = source.table
        if source.scale is not None:
            arrays[f"lexicon.sources.{index}.table.scale"] = source.scale.astype(np.float32)
    return arrays


def look_up(tokenizer: Tokenizer, words: list[str]) -> tuple[bytes, bytes]:
    """The ids and the vectors of words that the engine can't look up."""
    arrays = tokenizer.by_word([[nfc(word) for word in words]])
    return arrays["ids"].astype(np.int32).tobytes(), arrays["vectors"].astype(np.float32).tobytes()


def _vocabulary(tokenizer_json: str, whole_words: bool, is_own: bool) -> Arrays:
    described = json.loads(tokenizer_json)
    scheme = Scheme.WHOLE_WORDS if whole_words else _scheme(described, is_own)
    if scheme is None:
        return {}
    is_bpe = scheme in (Scheme.BYTE_PAIRS, Scheme.BYTE_PAIRS_BY_RUN)
    tables = _merges(described["model"]) if is_bpe else _strings(described["model"])
    return tables and tables | {"scheme": np.array([scheme], np.int32)}


def _scheme(described: dict[str, Any], is_own: bool) -> Scheme | None:
    model = described["model"]
    normalizer = described["normalizer"] or {}
    splitting = described["pre_tokenizer"] or {}
    if not all(token["special"] for token in described["added_tokens"]):
        return None
    if model["type"] == "BPE" and splitting.get("type") == "ByteLevel" and not normalizer:
        if any(model[key] for key in ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")):
            return None
        if is_own:
            return Scheme.BYTE_PAIRS
        return Scheme.BYTE_PAIRS_BY_RUN if splitting["use_regex"] and splitting["add_prefix_space"] else None
    kinds = (model["type"], normalizer.get("type"), splitting.get("type"))
    if kinds == ("WordPiece", "BertNormalizer", "BertPreTokenizer"):
        if model["continuing_subword_prefix"] != "##" or model["max_input_chars_per_word"] < _LONGEST_PLAIN_WORD:
            return None
        return Scheme.LOWER_WORD_PIECES if normalizer["lowercase"] else Scheme.WORD_PIECES
    return None


def _is_plain(piece: str) -> bool:
    return piece.isascii() and piece.isprintable()


def _merges(model: dict[str, Any]) -> Arrays:
    """Each ASCII character's piece, and the merges that a plain word can meet, by rank."""
    pieces = model["vocab"]
    characters = {code: _SPACE_PIECE if code == ord(" ") else chr(code) for code in range(ord(" "), ord("~") + 1)}
    if not all(character in pieces for character in characters.values()):
        return {}
    merges = [
        (pieces[left], pieces[right], pieces[left + right])
        for left, right in model["merges"]
        if _is_plain((left + right).removeprefix(_SPACE_PIECE))
    ]
    return {
        "bytes": np.array([pieces[characters[code]] if code in characters else 0 for code in range(128)], np.int32),
        "merges": np.array(merges, np.int32).reshape(-1, 3),
    }


def _strings(model: dict[str, Any]) -> Arrays:
    """The pieces in order, each followed by a line break. One that holds a line break itself is left empty."""
    pieces = model["vocab"]
    strings = [""] * (max(pieces.values()) + 1)
    for string, piece in pieces.items():
        if "\n" not in string:
            strings[piece] = string
    return {
        "strings": np.frombuffer("\n".join([*strings, ""]).encode(), np.int8),
        "unknown": np.array([pieces[model["unk_token"]]], np.int32),
    }
