"""A tagger trained on pre-split columns, on uner-en's raw test sentences and on their words joined by spaces."""

import argparse

from common import records_of

import toolkit
from toolkit.console import table
from toolkit.data.rows import Record
from toolkit.text.words import join_words


def spaced(record: Record) -> Record:
    text, words = join_words([record["text"][start:end] for start, end in record["words"]])
    starts, ends = ({old[side]: new[side] for old, new in zip(record["words"], words, strict=True)} for side in (0, 1))
    return {"text": text, "spans": [s | {"start": starts[s["start"]], "end": ends[s["end"]]} for s in record["spans"]]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on conll2003")
    model = toolkit.load(parser.parse_args().model)
    raw = records_of("ner", "uner-en", "test")
    rows = []
    for name, gold in (("raw", raw), ("joined by spaces", [spaced(record) for record in raw])):
        # uner-en has no MISC, so those spans are left out.
        found = model.predict([record["text"] for record in gold])
        kept = [{"spans": [span for span in record["spans"] if span["label"] != "MISC"]} for record in found]
        rows.append([name, model.tasks["ner"].score(kept, gold)["f1"]])
    print(table([["text", "F1"], *rows]))


if __name__ == "__main__":
    main()
