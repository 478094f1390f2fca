"""spaCy's own training loop and `efficiency` config, on one core, stopped after some seconds of its time."""

import json
import sys
from pathlib import Path
from time import process_time

import spacy
from spacy.cli.init_config import init_config
from spacy.tokens import DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import create_train_batches, train_while_improving


def main(file: str, out: str, seconds: str) -> None:
    blank = spacy.blank("en")
    docs = DocBin()
    for record in json.loads(Path(file).read_text("utf-8")):
        doc = blank(record["text"])
        spans = (doc.char_span(s["start"], s["end"], s["label"], alignment_mode="expand") for s in record["spans"])
        doc.ents = spacy.util.filter_spans(spans)
        docs.add(doc)
    docs.to_disk(corpus := file + ".spacy")
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency", silent=True)
    config["paths"].update(train=corpus, dev=corpus)
    nlp = init_nlp(config)
    filled = nlp.config.interpolate()
    training = spacy.registry.resolve({name: filled["training"][name] for name in ("optimizer", "batcher")})
    (read,) = spacy.util.resolve_dot_names(filled, [filled["training"]["train_corpus"]])
    steps = train_while_improving(
        nlp,
        training["optimizer"],
        create_train_batches(nlp, read, training["batcher"], 0),
        lambda: (0.0, {}),
        dropout=filled["training"]["dropout"],
        eval_frequency=10**9,
        accumulate_gradient=1,
        patience=0,
        max_steps=0,
        exclude=[],
        annotating_components=[],
        before_update=None,
    )
    started = process_time()
    for _ in steps:
        if process_time() - started > float(seconds):
            break
    nlp.to_disk(out)
    print(json.dumps({"seconds": process_time() - started, "version": spacy.__version__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
