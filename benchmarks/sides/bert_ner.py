from typing import Any

from timing import Predict, time_prediction
from transformers import pipeline


def load(name: str) -> Predict:
    tagger = pipeline("token-classification", name, aggregation_strategy="first", device="cpu")

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        # Sorted by length, so that little of its time goes to padding.
        order = sorted(range(len(records)), key=lambda index: len(records[index]["text"]))
        found = dict(zip(order, tagger([records[index]["text"] for index in order], batch_size=16), strict=True))
        return [
            {"spans": [{"start": e["start"], "end": e["end"], "label": e["entity_group"]} for e in found[index]]}
            for index in range(len(records))
        ]

    return predict


if __name__ == "__main__":
    time_prediction(load)
