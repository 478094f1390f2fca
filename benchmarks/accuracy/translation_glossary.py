"""How often a glossary's terms are in the output on Multi30k, and what that does to BLEU.

The terms are drawn at random from the word pairs that mostly occur together in the train split. A second glossary has
the same sources and made-up targets, which the model would never write. Choose settings with --split val.
"""

import argparse
import random
import re
import time
from statistics import fmean

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.rows import Record
from toolkit.tasks.translation.names import find_translations
from toolkit.text.tokenizer import units

TERMS = 200


def drawn_glossary(seed: int) -> dict[str, str]:
    train = records_of("translation", "multi30k", "train")
    pairs = find_translations([{side: units(record[side]) for side in ("source", "target")} for record in train])
    words = sorted((source, target) for source, target in pairs.items() if source.islower())
    return dict(random.Random(seed).sample(words, TERMS))


def has_word(text: str, word: str) -> bool:
    return re.search(rf"\b{re.escape(word)}\b", text, re.IGNORECASE) is not None


def coverage(outputs: list[Record], glossary: dict[str, str]) -> tuple[int, float]:
    """How often a source term occurs, and the percentage of those in which the output has its target."""
    found = [
        has_word(record["target"], target)
        for source, target in glossary.items()
        for record in outputs
        if has_word(record["source"], source)
    ]
    return len(found), 100 * fmean(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on multi30k")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--seed", type=int, default=0, help="of the draw")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    gold = records_of("translation", "multi30k", arguments.split)
    drawn = drawn_glossary(arguments.seed)
    made_up = {
        source: (target[::-1].capitalize() if target.istitle() else target[::-1]) for source, target in drawn.items()
    }

    rows = []
    for name, glossary in (("none", None), ("drawn from train", drawn), ("made-up targets", made_up)):
        start = time.process_time()
        outputs = model.predict(gold, glossary=glossary)
        seconds = time.process_time() - start
        covered = coverage(outputs, glossary or drawn)
        if glossary is made_up:
            # With the real words put back, BLEU shows whether the made-up ones stood in the right places.
            real = {made_up[source].lower(): target for source, target in drawn.items()}
            for record in outputs:
                words = re.split(r"(\w+)", record["target"])
                record["target"] = "".join(real.get(word.lower(), word) for word in words)
        rows.append([name, *covered, model.tasks["translation"].score(outputs, gold)["bleu"], seconds])
    print(table([["glossary", "occurrences", "% in the output", "BLEU", "CPU seconds"], *rows]))


if __name__ == "__main__":
    main()
