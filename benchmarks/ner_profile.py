"""Where a tagger's time goes, with cold caches, and its share of the machine's matrix-product rate."""

import argparse
import os
from collections.abc import Callable
from time import perf_counter, process_time, thread_time
from typing import Any

import numpy as np
from common import records_of

import toolkit
from toolkit.console import table
from toolkit.decoding.predictor import Predictor
from toolkit.tasks._tagging import task as tagging
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import split_words

STAGES = {
    "splitting into words": [(tagging, "split_words")],
    "pieces, features and vectors of new words": [(Tokenizer, "learn_words")],
    "gathering batches": [(Tokenizer, "by_word")],
    "the network": [(Predictor, "encode")],
    "Viterbi and marginals": [(tagging, "viterbi"), (tagging, "forward_backward"), (tagging, "stretch_probabilities")],
}


def product_rate() -> float:
    """The best GFLOP/s of a large float32 product."""
    square, times = np.ones((2048, 2048), np.float32), []
    for _ in range(10):
        started = perf_counter()
        square @ square
        times.append(perf_counter() - started)
    return 2 * len(square) ** 3 / min(times) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on conll2003")
    parser.add_argument("exported", help="its export, which is what is timed")
    arguments, calls = parser.parse_args(), {stage: [] for stage in STAGES}
    # Batches run side by side, so a stage is charged its own thread's processor time, and must stay on that thread.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            began = thread_time()
            result = function(*given)
            calls[stage].append(thread_time() - began)
            return result

        return call

    for stage, functions in STAGES.items():
        for owner, name in functions:
            setattr(owner, name, timed(stage, getattr(owner, name)))
    model, texts = toolkit.load(arguments.exported), [r["text"] for r in records_of("ner", "conll2003", "test")]
    started, used = perf_counter(), process_time()
    model.predict(texts)
    elapsed, used = perf_counter() - started, process_time() - used
    spent = {stage: sum(own) for stage, own in calls.items()}
    spent["checking inputs and building records"] = used - sum(spent.values())
    print(table([["", "% of processor time"], *([stage, 100 * seconds / used] for stage, seconds in spent.items())]))

    # Each weight of a matrix is multiplied and added once for each word. Tables are only looked up.
    network, tables = toolkit.load(arguments.model).network, ("pieces.weight", "embedding.features.weight")
    weights = sum(w.numel() for name, w in network.named_parameters() if w.dim() == 2 and not name.endswith(tables))
    work, rate = 2 * weights * sum(len(split_words(text).words) for text in texts) / 1e9, product_rate()
    print(f"\nThe machine multiplies at {rate:.0f} GFLOP/s. The tagger uses {work / elapsed / rate:.0%} of that,")
    print(f"and {work / spent['the network'] / (rate / os.cpu_count()):.0%} of a core's while its network runs on one.")


if __name__ == "__main__":
    main()
