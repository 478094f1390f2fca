"""Raw text to entities, on CoNLL-2003's test sentences, against spaCy's `efficiency` pipeline and BERT."""

import argparse
import sys
from statistics import median
from time import perf_counter

from common import peer_python, records_of, run_side, write_records
from ner_training import SPACY_MODEL, spacy_python, train_spacy

from toolkit.console import table
from toolkit.tasks._tagging.metric import span_scores

ROUNDS = 3
# Slow work is timed on every tenth sentence.
STRIDE = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on conll2003, exported or not")
    parser.add_argument("--bert", action="store_true", help="also run dslim/bert-base-NER, on every tenth sentence")
    arguments = parser.parse_args()
    if not SPACY_MODEL.exists():
        train_spacy()
    gold = records_of("ner", "conll2003", "test")
    parts = {"batch": gold, "single": gold[::STRIDE], "start": gold[:1]}
    files = {mode: write_records(f"{mode}.json", [{"text": r["text"]} for r in part]) for mode, part in parts.items()}
    words = {mode: sum(len(record["words"]) for record in part) for mode, part in parts.items()}
    sides = {"spaCy": (spacy_python(), "spacy_predict.py", str(SPACY_MODEL))}
    sides |= {model: (sys.executable, "toolkit_predict.py", model) for model in arguments.models}

    times: dict[tuple[str, str], list[float]] = {}
    scores = {}
    for _ in range(ROUNDS):
        for mode, file in files.items():
            for name, (python, script, model) in sides.items():
                started = perf_counter()
                result = run_side(python, script, mode, model, file)
                times.setdefault((name, mode), []).append(
                    perf_counter() - started if mode == "start" else result["seconds"]
                )
                if mode == "batch":
                    scores[name] = span_scores(result["predicted"], gold)["f1"]
    header = ["", "F1", "words/s", "× spaCy", "ms, one sentence", "× spaCy", "s, start to first", "× spaCy"]
    rows = []
    for name in sides:
        batch, single, start = (median(times[name, mode]) for mode in files)
        ratios = [median(times["spaCy", mode]) / median(times[name, mode]) for mode in files]
        per_sentence = 1000 * single / len(parts["single"])
        rows.append(
            [name, scores[name], round(words["batch"] / batch), ratios[0], per_sentence, ratios[1], start, ratios[2]]
        )
    print(table([header, *rows]))
    if arguments.bert:
        python = peer_python("transformers", "transformers", share_torch=True)
        result = run_side(python, "bert_ner.py", "batch", "dslim/bert-base-NER", files["single"])
        speed, score = words["single"] / result["seconds"], span_scores(result["predicted"], parts["single"])["f1"]
        print(f"\ndslim/bert-base-NER: {speed:.0f} words/s, and F1 {score:.2f} on those sentences")
        print(table([["", "× BERT"], *([row[0], row[2] / speed] for row in rows)]))


if __name__ == "__main__":
    main()
