"""A translator on its own field and on another: BLEU, loops, capitals, and how well its score tells a bad output.

    python -m benchmarks.accuracy.translation_quality runs/multi30k multi30k tatoeba-deu
    python -m benchmarks.accuracy.translation_quality runs/tatoeba tatoeba-deu multi30k --peer google-t5/t5-small

The first set is the model's own. `--split val` is for choosing settings.
"""

import argparse
import re
from copy import copy, deepcopy

import numpy as np
from scipy.stats import spearmanr

import toolkit
from benchmarks.common import splits_of
from toolkit.config.process import tune_process
from toolkit.console import table
from toolkit.io.rows import Record
from toolkit.model.model import Model
from toolkit.tasks._generation.pairs import references
from toolkit.tasks.translation.metric import sentence_chrf, translation_scores

EXAMPLES = [
    "Ana flies to Australia.",
    "THE DOG SLEEPS IN THE GARDEN.",
    "The invoice of 249.99 EUR is due on 15 March.",
    "The dog is not allowed in the water.",
    "Cancel",
    "00:00:01,000 --> 00:00:03,500",
]
# Letters or words, three times in a row.
_LOOP = re.compile(r"(?:\b(\w[^\n]{0,40}?)(?:\W+\1\b){2,})|([^\W\d]{2,}?)\2{2,}", re.IGNORECASE)


def bleu(outputs: list[str], gold: list[Record]) -> dict[str, float]:
    return translation_scores(outputs, list(map(references, gold)))


def own_confidence(model: Model, sources: list[str]) -> list[float]:
    """The geometric mean of the pieces' probabilities, which is the score of a model without a fitted one."""
    task = copy(model.tasks["translation"])
    task.state = deepcopy(task.state)
    task.state.quality = []
    return [
        own["score"] for own in task.predict([{"source": text} for text in sources], model.predictor("translation"))
    ]


def measured(model: Model, gold: list[Record]) -> dict[str, float]:
    def translated(texts: list[str]) -> list[str]:
        return [record["target"] for record in model.predict(texts)]

    sources = [record["source"] for record in gold]
    predicted = model.predict(sources)
    outputs = [record["target"] for record in predicted]
    scores = np.array([record["score"] for record in predicted])
    confidence = np.array(own_confidence(model, sources))
    chrf = np.array(sentence_chrf(outputs, list(map(references, gold))))
    plain = bleu(outputs, gold)
    capitals = translated([text.upper() for text in sources])
    titles = translated([" ".join(word[:1].upper() + word[1:] for word in text.split()) for text in sources])
    looping = [bool(_LOOP.search(ours)) and not _LOOP.search(text) for ours, text in zip(outputs, sources, strict=True)]
    return {
        "sentences": len(gold),
        "BLEU": plain["bleu"],
        "chrF": plain["chrf"],
        "BLEU in lower case": plain["bleu_lowercase"],
        "  from capitals": bleu(capitals, gold)["bleu_lowercase"],
        "  from Title Case": bleu(titles, gold)["bleu_lowercase"],
        "% that loop": 100 * float(np.mean(looping)),
        "rank correlation of score and chrF": spearmanr(scores, chrf).statistic,
        "  of the decoder's confidence": spearmanr(confidence, chrf).statistic,
        "outputs with a chrF below 20": int((chrf < 0.2).sum()),
        "  % of them that score 0.5 or more": 100 * float(np.mean(scores[chrf < 0.2] >= 0.5)),
        "  by the decoder's confidence": 100 * float(np.mean(confidence[chrf < 0.2] >= 0.5)),
        "% unlike the training data": 100
        * float(np.mean(scores < model.tasks["translation"].state.lowest_usual_score)),
    }


def peer_scores(name: str, gold: list[Record]) -> dict[str, float]:
    """As a teacher translates: with the prompt and the beam of its own config."""
    import torch

    from toolkit.config.groups import DistillationSettings
    from toolkit.distillation.hub_models import hub_config
    from toolkit.tasks._generation.distillation import HubWriter, own_tasks

    own = own_tasks(hub_config(name)).get("translation_en_to_de", {})
    labels = HubWriter(name, own, 2, DistillationSettings(), torch.device("cpu")).label(gold)
    scores = bleu([label["target"] for label in labels], gold)
    return {f"BLEU of {name}": scores["bleu"], f"chrF of {name}": scores["chrf"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--peer")
    arguments = parser.parse_args()
    tune_process()
    model = toolkit.load(arguments.model)
    columns = []
    for name in arguments.sets:
        gold = splits_of("translation", name)[arguments.split]
        columns.append(measured(model, gold) | (peer_scores(arguments.peer, gold) if arguments.peer else {}))
    print(table([["", *arguments.sets], *([row, *(own[row] for own in columns)] for row in columns[0])]))
    print(table([[own["source"], own["target"], own["score"]] for own in model.predict(EXAMPLES)]))


if __name__ == "__main__":
    main()
