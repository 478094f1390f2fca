"""Makes a CTranslate2 model in 8 bits. The arguments are `tiny` or a Hub id, its folder, and a file of pairs."""

import json
import sys
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import tokenizers

WIDTH = 256
FEED_FORWARD = 1536
PIECES = 8000
RANDOM = np.random.default_rng(0)


def fill_linear(linear: Any, outputs: int, inputs: int) -> None:
    linear.weight = RANDOM.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)
    linear.bias = np.zeros(outputs, np.float32)


def fill_block(block: Any, linears: list[tuple[Any, int, int]]) -> None:
    block.layer_norm.gamma = np.ones(WIDTH, np.float32)
    block.layer_norm.beta = np.zeros(WIDTH, np.float32)
    for linear in linears:
        fill_linear(*linear)


def make_tiny(folder: Path, pairs: list[dict[str, str]]) -> None:
    tokenizer = tokenizers.SentencePieceBPETokenizer()
    texts = (pair[side] for pair in pairs for side in ("source", "target"))
    tokenizer.train_from_iterator(texts, PIECES, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    pieces = [tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())]

    spec = ctranslate2.specs.TransformerSpec.from_config((6, 2), 8, pre_norm=False)
    for table in (spec.encoder.embeddings[0], spec.decoder.embeddings):
        table.weight = RANDOM.normal(0, WIDTH**-0.5, (len(pieces), WIDTH)).astype(np.float32)
    fill_linear(spec.decoder.projection, len(pieces), WIDTH)
    for layer in (*spec.encoder.layer, *spec.decoder.layer):
        own = layer.self_attention
        fill_block(own, [(own.linear[0], 3 * WIDTH, WIDTH), (own.linear[1], WIDTH, WIDTH)])
        fill_block(layer.ffn, [(layer.ffn.linear_0, FEED_FORWARD, WIDTH), (layer.ffn.linear_1, WIDTH, FEED_FORWARD)])
    for own in (layer.attention for layer in spec.decoder.layer):
        fill_block(own, [(linear, times * WIDTH, WIDTH) for linear, times in zip(own.linear, (1, 2, 1), strict=True)])
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir(parents=True)
    spec.save(str(folder))
    tokenizer.save(str(folder / "tokenizer.json"))


if __name__ == "__main__":
    name, out, file = sys.argv[1:4]
    if not Path(out).exists() and name == "tiny":
        make_tiny(Path(out), json.loads(Path(file).read_text("utf-8")))
    elif not Path(out).exists():
        ctranslate2.converters.TransformersConverter(name, copy_files=["tokenizer.json"]).convert(
            out, quantization="int8"
        )
    print("null")
