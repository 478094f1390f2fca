"""`--embeddings`: a Hub model's input embeddings or a text file of word vectors, made into a compact table."""

from collections.abc import Container
from pathlib import Path

import numpy as np
import tokenizers
from safetensors import SafetensorError, safe_open

from toolkit.console import count, log
from toolkit.data.files import lines
from toolkit.data.hub import model_file
from toolkit.errors import UserError
from toolkit.text.vectors import Vectors
from toolkit.text.words import nfc

COMPONENTS = 256
_TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight", "tok_embeddings.weight")


def load_vectors(source: str, limit: int, wanted: Container[str], encoding: str = "utf-8") -> Vectors:
    """From a text file, the first `limit` words are kept, and any later one that is `wanted`."""
    path = Path(source)
    if path.is_file():
        return _from_text(path, limit, wanted, encoding)
    if path.suffix in (".txt", ".vec", ".gz", ".bin"):
        raise UserError(f"--embeddings {source}: there is no such file.")
    return _from_model(source)


def _from_model(source: str) -> Vectors:
    remedy = "--embeddings takes a text file of vectors, or a model with tokenizer.json and model.safetensors."
    tokenizer = tokenizers.Tokenizer.from_file(str(model_file(source, "tokenizer.json", remedy)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if isinstance(tokenizer.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = True
    try:
        with safe_open(model_file(source, "model.safetensors", remedy), framework="pt") as weights:
            name = next((name for name in weights.keys() if name.endswith(_TABLE_NAMES)), None)  # noqa: SIM118
            if name is None:
                raise UserError(f"{source} has no table of input embeddings. {remedy}")
            table = weights.get_tensor(name).float().numpy()
    except SafetensorError as error:
        raise UserError(f"{source}: model.safetensors is damaged ({error}). Download it again.") from None
    return Vectors(tokenizer, _compact(table), whole_words=False)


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
    table = _compact(np.stack(list(vectors.values())))
    rows = {"": 0} | {word: row for row, word in enumerate(vectors, 1) if word}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(rows, unk_token=""))
    return Vectors(tokenizer, np.vstack([np.zeros_like(table[:1]), table]), whole_words=True)


def _compact(table: np.ndarray) -> np.ndarray:
    """The leading principal components, scaled to unit variance on average, in half precision."""
    table -= table.mean(0)  # in place, since a multilingual table is most of a gigabyte
    if table.shape[1] > COMPONENTS:
        _, axes = np.linalg.eigh((table.T @ table).astype(np.float64))
        table = table @ axes[:, : -COMPONENTS - 1 : -1].astype(np.float32)
    return (table / (table.std() or 1)).astype(np.float16)
