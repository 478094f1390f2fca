"""A BERT tagger from the Hub. A fourth argument names its ONNX file in 8 bits, which is made if it isn't there.

As in its training, a word is what stands between spaces, and has the tag of its first piece.
"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import Predict, time_prediction
from transformers import AutoConfig, AutoTokenizer

ROWS = 16
Network = Callable[[np.ndarray, np.ndarray], np.ndarray]


def torch_network(name: str) -> Network:
    import torch
    from transformers import AutoModelForTokenClassification

    model = AutoModelForTokenClassification.from_pretrained(name).eval()
    return torch.inference_mode()(lambda ids, mask: model(torch.tensor(ids), torch.tensor(mask)).logits.numpy())


def write_onnx(name: str, file: Path) -> None:
    """With ONNX Runtime's dynamic quantization, and those of its fusions for BERT that apply."""
    import onnx
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model
    from transformers import AutoModelForTokenClassification

    model = AutoModelForTokenClassification.from_pretrained(name, attn_implementation="eager").eval()
    mask = torch.tensor([[1, 1, 1], [1, 1, 0]])
    axes = {port: {0: "rows", 1: "pieces"} for port in ("ids", "mask", "logits")}
    full = str(file.with_suffix(".fp32.onnx"))
    names = {"input_names": ["ids", "mask"], "output_names": ["logits"]}
    torch.onnx.export(model, (mask * 100, mask), full, dynamic_axes=axes, dynamo=False, **names)
    optimize_model(full, "bert", opt_level=0).save_model_to_file(full)
    # Without VNNI, weights of the whole 8 bits would saturate the sums.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(full, file, per_channel=True, reduce_range=True, extra_options=options)
    Path(full).unlink()


def onnx_network(name: str, file: Path) -> Network:
    import onnxruntime

    if not file.exists():
        write_onnx(name, file)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file, options)
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})[0]


def spans_of(words: list[re.Match[str]], tags: list[str]) -> list[dict[str, Any]]:
    spans: list[dict[str, Any]] = []
    for word, tag, previous in zip(words, tags, ["O", *tags], strict=False):
        if tag.startswith("I-") and previous[2:] == tag[2:]:
            spans[-1]["end"] = word.end()
        elif tag != "O":
            spans.append({"start": word.start(), "end": word.end(), "label": tag[2:]})
    return spans


def load(name: str) -> Predict:
    tokenizer = AutoTokenizer.from_pretrained(name)
    labels = AutoConfig.from_pretrained(name).id2label
    network = onnx_network(name, Path(sys.argv[4])) if len(sys.argv) > 4 else torch_network(name)

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        words = [list(re.finditer(r"\S+", record["text"])) for record in records]
        encoded = tokenizer([[word.group() for word in own] for own in words], is_split_into_words=True)
        # Sorted by length, so that little of its time goes to padding.
        order = sorted(range(len(records)), key=lambda index: len(encoded["input_ids"][index]))
        found = {}
        for first in range(0, len(order), ROWS):
            chosen = order[first : first + ROWS]
            batch = tokenizer.pad({"input_ids": [encoded["input_ids"][index] for index in chosen]}, return_tensors="np")
            best = network(batch["input_ids"], batch["attention_mask"]).argmax(2)
            for index, own in zip(chosen, best.tolist(), strict=True):
                owners = encoded.word_ids(index)
                tags = [labels[own[owners.index(word)]] for word in range(len(words[index]))]
                found[index] = {"spans": spans_of(words[index], tags)}
        return [found[index] for index in range(len(records))]

    return predict


if __name__ == "__main__":
    time_prediction(load)
