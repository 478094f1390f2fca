"""A summarizer on samsum's long dialogues: reading the sentences that it chooses, against reading only the start."""

import argparse
from random import Random

import toolkit
from benchmarks.common import splits_of
from toolkit.console import table
from toolkit.io.rows import Record
from toolkit.model.model import Model
from toolkit.tasks._generation.task import plain_units


def cut(model: Model, record: Record) -> Record:
    """As much of its start as the model reads at once."""
    tokenizer = model.tokenizer
    units = model.tasks["summarization"].fit_source(plain_units(record["source"]), tokenizer)
    return record | {"source": tokenizer.decode(tokenizer.encode_units(units[:-2]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    task = model.tasks["summarization"]
    records = sorted(splits_of("summarization", "samsum")[arguments.split], key=lambda record: -len(record["source"]))

    def is_too_long(record: Record) -> bool:
        units = plain_units(record["source"])
        return len(task.fit_source(units, model.tokenizer)) < len(units)

    # As a meeting with several topics.
    shuffled = Random(0).sample(records[: len(records) // 2], len(records) // 2)
    groups = [shuffled[start : start + 4] for start in range(0, len(shuffled) - 3, 4)]
    sets = {
        "the longest tenth": records[: len(records) // 10],
        "those over the limit": list(filter(is_too_long, records)),
        "four of the longer half, joined": [
            {side: "\n".join(own[side] for own in group) for side in ("source", "target")} for group in groups
        ],
    }
    rows = []
    for name, gold in ((name, gold) for name, gold in sets.items() if gold):
        starts = [cut(model, record) if is_too_long(record) else record for record in gold]
        scores = [model.test(own, beam=5, consensus=False) for own in (starts, gold)]
        rows.append([name, len(gold), *(own[metric] for metric in ("rouge1", "rougeL") for own in scores)])
    print(table([["", "texts", "ROUGE-1, the start", "chosen", "ROUGE-L, the start", "chosen"], *rows]))


if __name__ == "__main__":
    main()
