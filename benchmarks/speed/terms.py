"""A tagger's speed on conll2003's test split, without a list and with one of a million terms."""

import argparse
from random import Random
from time import perf_counter
from typing import Any

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.term_tables import read_term_table
from toolkit.model.model import Model

ROUNDS = 5


def made_up_terms(number: int, labels: list[str]) -> list[tuple[str, str]]:
    """The train split's mentions, and random phrases of its words, so that almost any word may begin a term."""
    train = records_of("ner", "conll2003", "train")
    mentions = {span["text"] for record in train for span in record["spans"]}
    words = sorted({word for record in train for word in record["text"].split()})
    random = Random(0)
    phrases = (" ".join(random.choices(words, k=random.randint(2, 4))) for _ in range(number - len(mentions)))
    return [(term, labels[len(term) % len(labels)]) for term in (*sorted(mentions), *phrases)]


def seconds(model: Model, texts: list[str], **options: Any) -> float:
    start = perf_counter()
    model.predict(texts, **options)
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders or exports")
    parser.add_argument("--terms", type=int, default=1_000_000)
    arguments = parser.parse_args()
    texts = [record["text"] for record in records_of("ner", "conll2003", "test")]
    words = sum(len(text.split()) for text in texts)
    models = {folder: toolkit.load(folder) for folder in arguments.models}
    labels = next(iter(models.values())).tasks["ner"].state.labels
    terms = read_term_table(made_up_terms(arguments.terms, labels))

    rows = []
    for folder, model in models.items():
        first = seconds(model, texts, terms=terms)
        plain = min(seconds(model, texts) for _ in range(ROUNDS))
        listed = min(seconds(model, texts, terms=terms) for _ in range(ROUNDS))
        rows.append([folder, round(words / plain), round(words / listed), 100 * (1 - plain / listed), first])
    print(table([["Model", "words/s", "with the list", "% lost", "first call, s"], *rows]))


if __name__ == "__main__":
    main()
