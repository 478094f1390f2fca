"""A reader on SQuAD's dev split: with each question's own paragraph, and with all 2,067 paragraphs as the documents.

The paragraphs are written to text files, forty to a file, so that they have to be told apart again.
"""

import argparse
import random
import tempfile
from pathlib import Path

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.decoding.calibration import calibration_error
from toolkit.tasks.qa.metric import answer_scores, question_score

PARAGRAPHS_IN_A_FILE = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on squad")
    parser.add_argument("--questions", type=int, help="ask only so many, drawn at random")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    gold = records_of("qa", "squad", "test")
    paragraphs = list(dict.fromkeys(record["context"] for record in gold))
    gold = random.Random(0).sample(gold, arguments.questions) if arguments.questions else gold

    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(paragraphs), PARAGRAPHS_IN_A_FILE):
            text = "\n\n".join(paragraphs[start : start + PARAGRAPHS_IN_A_FILE])
            Path(folder, f"{start}.txt").write_text(text, "utf-8")
        results = {"its own paragraph": model.predict(gold), "all paragraphs": model.predict(gold, documents=folder)}

    own_f1 = answer_scores(results["its own paragraph"], gold)["f1"]
    rows = []
    for name, outputs in results.items():
        scores = answer_scores(outputs, gold)
        answered = [
            (ours["answers"], one["answers"]) for ours, one in zip(outputs, gold, strict=True) if ours["answers"]
        ]
        correct = [question_score(ours, theirs)[0] == 1 for ours, theirs in answered]
        error = calibration_error([ours[0]["score"] for ours, _ in answered], correct)
        rows.append([name, scores["exact_match"], scores["f1"], 100 * scores["f1"] / own_f1, f"{error:.3f}"])
    print(f"{len(gold):,} questions, {len(paragraphs):,} paragraphs")
    print(table([["read from", "exact match", "F1", "% of its own F1", "calibration error"], *rows]))


if __name__ == "__main__":
    main()
