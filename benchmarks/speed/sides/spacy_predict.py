"""A fourth argument is the number of processes."""

import sys
from typing import Any

from timing import Predict, time_prediction


def load(folder: str) -> Predict:
    # spaCy starts as if it were installed alone. It would spend seconds on importing torch and others' plugins.
    sys.modules["torch"] = None
    import spacy

    spacy.registry._entry_point_factories.entry_points = False
    nlp = spacy.load(folder)
    processes = int(sys.argv[4]) if len(sys.argv) > 4 else 1

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        texts = [record["text"] for record in records]
        docs = nlp.pipe(texts, batch_size=256, n_process=processes) if len(texts) > 1 else [nlp(texts[0])]
        return [
            {"spans": [{"start": e.start_char, "end": e.end_char, "label": e.label_} for e in d.ents]} for d in docs
        ]

    return predict


if __name__ == "__main__":
    time_prediction(load)
