"""What Label Studio and doccano export where the label is an answer or a written text."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.io.formats.format import Shape, each_row
from toolkit.io.rows import Fields, Record, Row, as_offset, as_text, require_list
from toolkit.text.offsets import UTF16, is_inside_word

#: How Label Studio names a file under its LOCAL_FILES_DOCUMENT_ROOT.
LOCAL_FILES = "/data/local-files/?d="


def shape_for(field: str) -> Shape:
    """`field` is the one that was annotated: `answers`, `target` or `captions`."""
    return each_row(partial(_expanded, field))


def chosen_results(task: Record) -> list[Record]:
    """Of a Label Studio task: the ground truth's results, or the latest annotation's. `predictions` are never read."""
    annotations = require_list(task.get("annotations", task.get("completions")) or [], "annotations")
    done = [a for a in annotations if isinstance(a, dict) and not a.get("was_cancelled") and not a.get("skipped")]
    if not done:
        raise Skipped("not annotated")
    best = max(reversed(done), key=lambda annotation: (bool(annotation.get("ground_truth")), changed_at(annotation)))
    return [result for result in require_list(best.get("result") or [], "result") if isinstance(result, dict)]


def changed_at(annotation: Record) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _expanded(field: str, row: Row, fields: Fields) -> list[Row] | None:
    values = row.values
    if isinstance(values.get("data"), dict) and {"annotations", "completions", "predictions"} & values.keys():
        return [_label_studio_row(field, row, fields)]
    if "annotation_id" in values and str(values.get("image")).startswith(LOCAL_FILES):
        return [replace(row, values=_with_paths(values))]
    is_doccano = "text" in values and isinstance(values.get("label"), list) and field != "captions"
    if is_doccano and field not in fields.find(tuple(values)) and field not in fields.chosen:
        return [_doccano_row(field, row, fields)]
    return None


def _with_paths(data: Record) -> Record:
    def plain(value: Any) -> Any:
        is_file = isinstance(value, str) and value.startswith(LOCAL_FILES)
        return unquote(value.removeprefix(LOCAL_FILES)) if is_file else value

    return {key: plain(value) for key, value in data.items()}


def _label_studio_row(field: str, row: Row, fields: Fields) -> Row:
    data = fields.rename(_with_paths(row.values["data"]))
    try:
        labels = list(_labels(field, chosen_results(row.values)))
    except Skipped as reason:
        return replace(row, values=data, error=reason, is_named=True)
    return replace(row, values=data | {field: labels}, is_named=True)


def _labels(field: str, results: list[Record]) -> Iterator[Any]:
    for result in results:
        value = result.get("value")
        if not isinstance(value, dict):
            continue
        if field == "answers" and "start" in value:
            yield {key: value[key] for key in ("start", "end", "text") if key in value}
        elif result.get("type") == "textarea":
            texts = value.get("text", [])
            yield from texts if isinstance(texts, list) else [texts]


def _doccano_row(field: str, row: Row, fields: Fields) -> Row:
    values = fields.rename({key: value for key, value in row.values.items() if key != "label"})
    labels = row.values["label"]
    if field == "answers":
        labels = [_answer(as_text(row.values["text"], "text"), span) for span in labels]
    return replace(row, values=values | {field: labels}, is_named=True)


def _answer(context: str, span: Any) -> Record:
    if not (isinstance(span, list) and len(span) == 3):
        raise BadRecord(f"an answer from doccano is [start, end, label], not {shorten(span)}.")
    given = [as_offset(span[0], "start"), as_offset(span[1], "end")]
    recounted = list(map(UTF16.recounter(context), given))
    # Scripts write doccano's layout too, and count code points.
    start, end = given if any(is_inside_word(context, edge) for edge in recounted) else recounted
    if not 0 <= start < end <= len(context):
        raise BadRecord(f"the answer {span[0]}-{span[1]} lies outside its text. Mend its offsets.")
    return {"start": start, "end": end, "text": context[start:end]}
