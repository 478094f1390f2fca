"""How every side of a prediction benchmark is timed. It needs nothing but the standard library."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

Predict = Callable[[list[dict[str, Any]]], list[dict[str, Any]]]


def time_prediction(load: Callable[[str], Predict]) -> None:
    """The arguments are `batch`, `single` or `start`, then the model and a file of records. Loading isn't timed."""
    mode, model, file = sys.argv[1:4]
    predict = load(model)
    records = json.loads(Path(file).read_text("utf-8"))
    predicted = predict(records[:1])
    started = perf_counter()
    if mode == "batch":
        predicted = predict(records)
    elif mode == "single":
        predicted = [predict([record])[0] for record in records]
    print(json.dumps({"seconds": perf_counter() - started, "predicted": predicted}))
