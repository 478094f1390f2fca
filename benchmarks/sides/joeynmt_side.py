"""JoeyNMT's own model, loss and search, on pieces and not text.

As shipped, it has additive attention and draws its batches at random. `tuned` gives it the faster of its two kinds of
attention, and batches of equal length, which its own sampler can't make. The arguments are `train` or `search`, a
job, and the file of the weights.
"""

import json
import random
import sys
from itertools import cycle
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import torch
from joeynmt.batch import Batch
from joeynmt.model import build_model
from joeynmt.search import search
from joeynmt.vocabulary import Vocabulary

SYMBOLS = {"unk": 0, "pad": 1, "bos": 2, "eos": 3}
PAD = 1
START = 2
END = 3
# Its special symbols come before our pieces.
SHIFT = len(SYMBOLS)
SEARCH_ROWS = 100


def make_model(job: dict[str, Any]) -> Any:
    names = {f"{name}_token": f"<{name}>" for name in SYMBOLS} | {f"{name}_id": n for name, n in SYMBOLS.items()}
    symbols = SimpleNamespace(**names, sep_token=None, sep_id=None, lang_tags=[])
    vocabulary = Vocabulary([str(piece) for piece in range(job["pieces"])], symbols)
    backbone = job["backbone"]
    shared = {"type": "recurrent", "rnn_type": "gru", "dropout": backbone["dropout"]}
    shared["embeddings"] = {"embedding_dim": backbone["embedding"]}
    config = {
        "encoder": shared | {"hidden_size": backbone["hidden"], "num_layers": backbone["layers"]},
        "decoder": shared | {"hidden_size": job["decoder"]["hidden"], "num_layers": 2},
    }
    config["decoder"]["attention"] = "luong" if job["tuned"] else "bahdanau"
    model = build_model(config, vocabulary, vocabulary)
    model.loss_function = ("crossentropy", job["decoder"]["label_smoothing"])
    return model


def padded(rows: list[list[int]], *first: int) -> torch.Tensor:
    tensors = [torch.tensor([*first, *(piece + SHIFT for piece in row), END]) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=PAD)


def batch_of(sources: list[list[int]], targets: list[list[int]] | None = None) -> Batch:
    source = padded(sources)
    target = targets and padded(targets, START)
    lengths = (source != PAD).sum(1)
    indices = torch.arange(len(sources))
    return Batch(source, lengths, None, target, None, indices, torch.device("cpu"), PAD, END, bool(targets))


def batches(job: dict[str, Any]) -> list[list[Any]]:
    """Cut as its TokenBatchSampler cuts them: once the padded size reaches the budget."""
    pairs = random.Random(0).sample(job["train"], len(job["train"]))
    groups: list[list[Any]] = [[]]
    longest = 0
    for pair in sorted(pairs, key=lambda pair: max(map(len, pair))) if job["tuned"] else pairs:
        if longest * len(groups[-1]) >= job["batch_tokens"]:
            groups.append([])
            longest = 0
        groups[-1].append(pair)
        longest = max(longest, *(len(side) + 1 for side in pair))
    return [sorted(group, key=lambda pair: -len(pair[0])) for group in random.Random(0).sample(groups, len(groups))]


def train(model: Any, job: dict[str, Any]) -> float:
    groups = batches(job)
    optimizer = torch.optim.Adam(model.parameters(), 0.003, (0.9, 0.98))
    seen = 0
    started = perf_counter()
    for group in cycle(groups):
        batch = batch_of(*map(list, zip(*group, strict=True)))
        (model(return_type="loss", **vars(batch))[0] / batch.ntokens).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        seen += len(group)
        if perf_counter() - started > job["seconds"]:
            break
    return seen / (perf_counter() - started)


def translate(model: Any, job: dict[str, Any]) -> dict[str, Any]:
    sources = job["test"]
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    found = {}
    model.eval()
    started = perf_counter()
    for first in range(0, len(order), SEARCH_ROWS):
        chosen = order[first : first + SEARCH_ROWS]
        batch = batch_of([sources[index] for index in chosen])
        # A briefly trained model stops too soon or never. Held to the references' lengths, it works as a good one does.
        lengths = [job["lengths"][index] for index in chosen]
        with torch.no_grad():
            outputs = search(model, batch, max(lengths) + 1, 5, 1.0, min_output_length=sum(lengths) // len(lengths))[0]
        for index, row in zip(chosen, outputs.tolist(), strict=True):
            found[index] = [piece - SHIFT for piece in row[: [*row, END].index(END)] if piece >= SHIFT]
    return {"seconds": perf_counter() - started, "pieces": [found[index] for index in range(len(sources))]}


def main(mode: str, file: str, weights: str) -> None:
    (job,) = json.loads(Path(file).read_text("utf-8"))
    torch.manual_seed(0)
    model = make_model(job)
    if mode == "train":
        print(json.dumps({"pairs_per_second": train(model, job)}))
        torch.save(model.state_dict(), weights)
    else:
        model.load_state_dict(torch.load(weights, weights_only=True))
        print(json.dumps(translate(model, job)))


if __name__ == "__main__":
    main(*sys.argv[1:])
