"""The peers of a classifier, as far as a text's vector. The linear layer that would follow costs next to nothing."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import Predict, time_prediction

ROWS = 32
Embed = Callable[[list[str]], np.ndarray]


def onnx_minilm(name: str) -> Embed:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model_quantized.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.enable_padding()

    def embed_batch(texts: list[str]) -> np.ndarray:
        encoded = tokenizer.encode_batch(texts)
        ids = np.array([own.ids for own in encoded])
        mask = np.array([own.attention_mask for own in encoded])
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)

    def embed(texts: list[str]) -> np.ndarray:
        # Sorted by length, so that little of its time goes to padding.
        order = np.argsort(list(map(len, texts)))
        batches = ([texts[index] for index in order[first : first + ROWS]] for first in range(0, len(order), ROWS))
        return np.concatenate(list(map(embed_batch, batches)))[np.argsort(order)]

    return embed


def set_fit(name: str) -> Embed:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu").encode


def model2vec(name: str) -> Embed:
    """Its speed doesn't depend on the table's numbers, so they are random, in the shape of potion-base-8M's."""
    from huggingface_hub import hf_hub_download
    from model2vec import StaticModel
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    table = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 256), np.float32)
    return StaticModel(table, tokenizer, normalize=True).encode


def load(name: str) -> Predict:
    embed = {"onnx": onnx_minilm, "setfit": set_fit, "model2vec": model2vec}[sys.argv[4]](name)

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{"label": label} for label in embed([record["text"] for record in records]).argmax(1).tolist()]

    return predict


if __name__ == "__main__":
    time_prediction(load)
