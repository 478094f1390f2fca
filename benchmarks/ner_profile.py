"""Where a tagger's time goes, with cold caches, and its share of the machine's matrix-product rate."""

import argparse
from collections import Counter
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from common import records_of

import toolkit
from toolkit.console import table
from toolkit.data.tokenizer import Tokenizer
from toolkit.data.words import split_words
from toolkit.tagging import task as tagging
from toolkit.task import Predictor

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
    arguments, spent = parser.parse_args(), Counter[str]()

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any) -> Any:
            spent[stage] -= perf_counter()
            result = function(*given)
            spent[stage] += perf_counter()
            return result

        return call

    for stage, functions in STAGES.items():
        for owner, name in functions:
            setattr(owner, name, timed(stage, getattr(owner, name)))
    model, texts = toolkit.load(arguments.exported), [r["text"] for r in records_of("ner", "conll2003", "test")]
    started = perf_counter()
    model.predict(texts)
    total = perf_counter() - started
    spent["checking inputs and building records"] = total - spent.total()
    print(table([["", "% of the time"], *([stage, 100 * seconds / total] for stage, seconds in spent.items())]))

    # Each weight of a matrix is multiplied and added once for each word. Tables are only looked up.
    network, tables = toolkit.load(arguments.model).network, ("pieces.weight", "embedding.features.weight")
    weights = sum(w.numel() for name, w in network.named_parameters() if w.dim() == 2 and not name.endswith(tables))
    work, rate = 2 * weights * sum(len(split_words(text).words) for text in texts) / 1e9, product_rate()
    print(f"\nThe machine multiplies at {rate:.0f} GFLOP/s. The tagger uses {work / total / rate:.0%} of that,")
    print(f"and {work / spent['the network'] / rate:.0%} while its network runs.")


if __name__ == "__main__":
    main()
