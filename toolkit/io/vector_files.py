"""`--embeddings`: a Hub model's input embeddings or a text file of word vectors, made into a compact table."""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tokenizers
from safetensors import SafetensorError, safe_open
from tokenizers import normalizers, pre_tokenizers

from toolkit.console import count, log
from toolkit.errors import UserError
from toolkit.io.files import lines
from toolkit.io.hub import model_file
from toolkit.text.vectors import Vectors
from toolkit.text.words import nfc

COMPONENTS = 256
# In the order of how surely each names the input embeddings.
_TABLE_NAMES = (
    "word_embeddings.weight",
    "embed_tokens.weight",
    "wte.weight",
    "shared.weight",
    "tok_embeddings.weight",
    "embed_in.weight",
    "embedding.weight",
    "embeddings.weight",
    "embeddings",
)
_REMEDY = "--embeddings takes a text file of vectors, or a model with tokenizer.json and model.safetensors."


@dataclass
class Compaction:
    """To a table's leading principal components, scaled to unit variance on average, in half precision."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, table: np.ndarray) -> Self:
        # A resumed run computes its table again, so these steps must keep giving the same signs.
        mean = table.mean(0)
        centred = table - mean
        scatter = (centred.T @ centred).astype(np.float64)
        axes = np.eye(len(mean))
        if len(mean) > COMPONENTS:
            axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1][:, :COMPONENTS]
        spread = np.sqrt(np.diag(axes.T @ scatter @ axes).mean() / len(table))
        return cls(mean, np.ascontiguousarray(axes / (spread or 1), np.float32))

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return ((table - self.mean) @ self.axes).astype(np.float16)


def load_vectors(source: str, limit: int, wanted: Container[str], encoding: str = "utf-8") -> Vectors:
    """From a text file, the first `limit` words are kept, and any later one that is `wanted`."""
    path = Path(source)
    if path.is_file():
        return _from_text(path, limit, wanted, encoding)
    if path.suffix in (".txt", ".vec", ".gz", ".bin"):
        raise UserError(f"--embeddings {source}: there is no such file.")
    return _from_model(source)


def _from_model(source: str) -> Vectors:
    tokenizer, table = embedding_table(source)
    return Vectors(tokenizer, Compaction.fit(table)(table), whole_words=False)


def embedding_table(source: str) -> tuple[tokenizers.Tokenizer, np.ndarray]:
    """A Hub model's tokenizer, set to take one word at a time, and its input embeddings, with a row for each token."""
    tokenizer = _word_tokenizer(source)
    try:
        with safe_open(model_file(source, "model.safetensors", _REMEDY), framework="pt") as weights:
            shapes = {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
            # model2vec can keep fewer vectors than tokens, with the number of each token's.
            rows = weights.get_tensor("mapping").long() if {"mapping", "embeddings"} <= shapes.keys() else None
            least_rows = 1 if rows is not None else tokenizer.get_vocab_size(with_added_tokens=False) // 2
            table = weights.get_tensor(_table_name(source, shapes, least_rows))
            table = (table if rows is None else table[rows]).float().numpy()
    except SafetensorError as error:
        raise UserError(f"{source}: model.safetensors is damaged ({error}). Download it again.") from None

    # A token that was added to the tokenizer alone has no row. The mean becomes zeros, as for any unknown word.
    missing = max(tokenizer.get_vocab().values(), default=0) + 1 - len(table)
    if missing > 0:
        table = np.vstack([table, np.tile(table.mean(0), (missing, 1))])
    return tokenizer, table


def _table_name(source: str, shapes: Mapping[str, list[int]], least_rows: int) -> str:
    """The size tells the tokens' table from that of positions, whose name may end alike."""
    for ending in _TABLE_NAMES:
        for name, shape in shapes.items():
            if name.endswith(ending) and "position" not in name and len(shape) == 2 and shape[0] >= least_rows:
                return name
    raise UserError(f"{source} has no table of input embeddings that fits its tokenizer. {_REMEDY}")


def _word_tokenizer(source: str) -> tokenizers.Tokenizer:
    file = model_file(source, "tokenizer.json", _REMEDY)
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(file))
    except Exception as error:  # the library raises bare Exceptions
        raise UserError(f"{source}: tokenizer.json is damaged ({error}). Download it again.") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()

    # A byte-level model knows a word by the space before it.
    pre_tokenizer = tokenizer.pre_tokenizer
    if isinstance(pre_tokenizer, pre_tokenizers.ByteLevel):
        pre_tokenizer.add_prefix_space = True
    elif '"ByteLevel"' in json.dumps(json.loads(tokenizer.to_str())["pre_tokenizer"]):
        # In a Sequence, its own prefix would go before every part that the steps ahead of it cut a word into.
        earlier = [tokenizer.normalizer] if tokenizer.normalizer is not None else []
        tokenizer.normalizer = normalizers.Sequence([*earlier, normalizers.Prepend(" ")])
    return tokenizer


def _from_text(path: Path, limit: int, wanted: Container[str], encoding: str) -> Vectors:
    if path.suffix == ".bin":
        raise UserError(f"{path} is a binary file. Use the text form of these vectors (.vec or .txt).")
    vectors: dict[str, np.ndarray] = {}
    width = seen = 0
    for number, line in lines(path, encoding):
        line = line.replace("\t", " ").rstrip(" ")
        if not width:
            cells = line.split()
            is_header = len(cells) == 2 and all(cell.isdecimal() for cell in cells)
            width = int(cells[1]) if is_header else max(len(cells) - 1, 0)
            if is_header:
                continue
        if not line:
            continue
        seen += 1
        if seen > limit and nfc(line.partition(" ")[0]) not in wanted:
            continue
        word, *numbers = line.rsplit(" ", width)  # some GloVe words hold spaces
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if not width or len(vector) != width or not np.isfinite(vector).all():
            raise UserError(f"{path}, line {number}: expected a word and {width or 'its'} numbers. Mend that line.")
        vectors.setdefault(nfc(word), vector)
    if not vectors:
        raise UserError(f"{path} holds no vectors. Each line needs a word and its numbers.")
    if seen > len(vectors):
        log.info(f"Kept {len(vectors):,} of {count(seen, 'vector')} in {path} (--embeddings-limit).")
    table = np.stack(list(vectors.values()))
    table = Compaction.fit(table)(table)
    rows = {"": 0} | {word: row for row, word in enumerate(vectors, 1) if word}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(rows, unk_token=""))
    return Vectors(tokenizer, np.vstack([np.zeros_like(table[:1]), table]), whole_words=True)
