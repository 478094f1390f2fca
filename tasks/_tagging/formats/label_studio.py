"""Label Studio's exports: JSON, and the flat JSON-MIN and CSV."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from toolkit.data.formats.json_files import embedded
from toolkit.data.rows import Fields, Record, Row, require_list
from toolkit.errors import BadRecord, Skipped

# What an export says about the annotating, beside the task's own data.
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


def is_task(values: Record) -> bool:
    return isinstance(values.get("data"), dict) and "text" not in values


def is_flat(values: Record) -> bool:
    return "annotation_id" in values and "annotator" in values


def chosen_results(task: Record) -> list[Record]:
    """The results of the ground truth, or else of the latest annotation. `predictions` are never read."""
    annotations = require_list(task.get("annotations", task.get("completions")) or [], "annotations")
    done = [a for a in annotations if isinstance(a, dict) and not a.get("was_cancelled") and not a.get("skipped")]
    if not done:
        raise Skipped("not annotated")
    _, best = max(enumerate(done), key=lambda pair: (bool(pair[1].get("ground_truth")), _when(pair[1]), pair[0]))
    return [result for result in require_list(best.get("result") or [], "result") if isinstance(result, dict)]


def _when(annotation: Record) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def unwrap(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """Label Studio's rows as `{"text", "spans"}`, and other rows as they are."""
    # A flat export has a row for each annotation, and those of one task stand together.
    for _, group in groupby(rows, lambda row: str(row.values.get("id")) if is_flat(row.values) else object()):
        row = max(reversed(list(group)), key=lambda row: _when(row.values))
        if is_task(row.values) or is_flat(row.values):
            data = row.values["data"] if is_task(row.values) else row.values
            key = fields.find(tuple(data)).get("text")
            try:
                record = from_task(row.values, key) if is_task(row.values) else from_flat(row.values, key)
            except (Skipped, BadRecord) as error:
                record, row.error = {"text": data[key] if key else _longest(data, [])}, error
            row.values = record
            row.is_named = True
        yield row


def from_task(task: Record, text_key: str | None) -> Record:
    """`text_key` is the key of the data that holds the text, if its name tells."""
    regions = []
    for result in chosen_results(task):
        value, kind = result.get("value"), str(result.get("type", "labels"))
        if kind == "labels" or (isinstance(value, dict) and "labels" in value):
            regions.append(value)
        elif kind.endswith("labels"):
            raise BadRecord(f"{kind[:40]} have no offsets into plain text. Annotate with the Labels and Text tags.")
    return _record(task, task["data"], regions, text_key)


def from_flat(values: Record, text_key: str | None) -> Record:
    if values["annotation_id"] in (None, ""):
        raise Skipped("not annotated")
    data = {key: value for key, value in values.items() if key not in _BOOKKEEPING}
    lists = {key: _regions(value) for key, value in data.items()}
    regions = next((found for found in lists.values() if found), [])
    data = {key: value for key, value in data.items() if not lists[key]}
    return _record(values, data, regions, text_key)


def _regions(value: Any) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("[{"):
        value = embedded(value, "label")
    return value if isinstance(value, list) and all(isinstance(v, dict) and "start" in v for v in value) else []


def _record(task: Record, data: Record, regions: list[Any], text_key: str | None) -> Record:
    text = data.get(text_key) if text_key else _longest(data, regions)
    return ({"id": task["id"]} if "id" in task else {}) | {"text": text, "spans": regions}


def _longest(data: Record, regions: list[Any]) -> str:
    """The text under any key: the one that holds what the regions quote, and of several such, the longest."""
    quotes = [region["text"] for region in regions if isinstance(region, dict) and isinstance(region.get("text"), str)]
    texts = [value for key, value in data.items() if isinstance(value, str) and key not in _BOOKKEEPING]
    return max(texts, key=lambda text: (sum(quote in text for quote in quotes), len(text)), default="")
