"""Label Studio's exports: JSON, and the flat JSON-MIN and CSV."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.io.formats.annotations import changed_at, chosen_results
from toolkit.io.formats.json_files import embedded
from toolkit.io.rows import Fields, Record, Row, is_empty, missing, plain_name

# What an export says about the annotating, beside the task's own data.
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_STORED_FILE = re.compile(r"(/data/(upload|local-files)/|/storage-data/|upload/\d+/|(s3|gs|azure-blob)://)[^\n]+")
_QUOTES = 20
_ADDRESS = re.compile(r"https?://\S+")


@dataclass
class _Task:
    """`regions` are by the name of the text that they are in or, in a flat export, of their set of labels."""

    row: Row
    texts: dict[str, str]
    regions: dict[str, list[Any]] = field(default_factory=dict)


def _is_task(values: Record) -> bool:
    return isinstance(values.get("data"), dict) and "text" not in values


def _is_flat(values: Record) -> bool:
    return "annotation_id" in values and "annotator" in values


def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """Label Studio's rows as `{"text", "spans"}`, one for each labelled text, and other rows as they are."""
    rows = iter(rows)
    for row in rows:
        if not row.is_named and (_is_task(row.values) or _is_flat(row.values)):
            # An export doesn't say which key a text's name stands for, so all of its tasks are asked.
            yield from _export_rows([_task(own) for own in _latest(chain([row], rows))], fields)
        else:
            yield row


def _latest(rows: Iterable[Row]) -> Iterator[Row]:
    """A flat export has a row for each annotation, and those of one task stand together."""
    for _, group in groupby(rows, lambda row: str(row.values.get("id", id(row))) if _is_flat(row.values) else object()):
        yield max(reversed(list(group)), key=lambda row: changed_at(row.values))


def _task(row: Row) -> _Task:
    data = row.values["data"] if _is_task(row.values) else row.values
    texts = {key: value for key, value in data.items() if isinstance(value, str) and key not in _BOOKKEEPING}
    task = _Task(row, texts)
    try:
        if _is_task(row.values):
            _add_results(task)
        elif _is_flat(row.values):
            _add_flat_regions(task)
    except (Skipped, BadRecord) as error:
        row.error = error
    return task


def _add_results(task: _Task) -> None:
    unlabelled = False
    for result in chosen_results(task.row.values):
        value = result.get("value")
        kind = str(result.get("type", "labels"))
        if kind == "labels" or (isinstance(value, dict) and "labels" in value):
            task.regions.setdefault(str(result.get("to_name", "")), []).append(value)
        elif kind.endswith("labels"):
            raise BadRecord(f"{kind[:40]} have no offsets into plain text. Annotate with the Labels and Text tags.")
        else:
            unlabelled |= isinstance(value, dict) and "start" in value
    if unlabelled and not task.regions:
        raise BadRecord("its regions have choices or a taxonomy, and no labels. Annotate with the Labels tag.")


def _add_flat_regions(task: _Task) -> None:
    if is_empty(task.row.values["annotation_id"]):
        raise Skipped("not annotated")
    for name, value in task.row.values.items():
        if isinstance(value, str) and value.lstrip().startswith("[{"):
            value = embedded(value, name)
            task.texts.pop(name, None)
        if isinstance(value, list) and (regions := [region for region in value if _is_region(region)]):
            task.regions[name] = regions


def _is_region(value: Any) -> bool:
    """Choices and comments on a region repeat its offsets, without labels."""
    return isinstance(value, dict) and "start" in value and any(key.endswith("labels") for key in value)


def _export_rows(tasks: list[_Task], fields: Fields) -> Iterator[Row]:
    names = dict.fromkeys(name for task in tasks for name in task.regions)
    for_name = {name: _text_key(name, [task for task in tasks if name in task.regions], fields) for name in names}
    for task in tasks:
        row = task.row
        if not (_is_task(row.values) or _is_flat(row.values)):
            yield row
            continue
        keys = [key for key in dict.fromkeys(for_name.values()) if key in task.texts]
        if "text" in fields.chosen:
            keys = [fields.find(tuple(task.texts)).get("text", "")]
        elif row.error or not keys:
            keys = keys[:1] or [_text_key("", [task], fields)]
        for key in keys:
            regions = [region for name, own in task.regions.items() if for_name[name] == key for region in own]
            values = {"id": row.values["id"]} if "id" in row.values else {}
            values |= {"text": task.texts.get(key), "spans": regions}
            yield Row(values, row.path, row.where, _fault(task, key, regions) or row.error, is_named=True)


def _quotes(regions: list[Any]) -> list[str]:
    """A few are evidence enough, and each is searched for in a whole text."""
    quotes = (region.get("text") for region in regions[:_QUOTES] if isinstance(region, dict))
    return [quote for quote in quotes if isinstance(quote, str)]


def _text_key(name: str, tasks: list[_Task], fields: Fields) -> str:
    """The key that holds what the regions quote. Of several, the one with their name, a usual name or most text."""
    keys = tuple(dict.fromkeys(key for task in tasks for key in task.texts))

    def evidence(key: str) -> tuple[int, bool, int, bool, int]:
        held = placed = size = 0
        for task in tasks:
            text = task.texts.get(key, "")
            regions = task.regions.get(name, [])
            held += sum(quote in text for quote in _quotes(regions))
            placed += sum(_is_placed(region, text) for region in regions)
            size += len(text)
        return held, plain_name(key) == plain_name(name), placed, plain_name(key) in fields.usual["text"], size

    return max(keys, key=evidence, default="")


def _is_placed(region: Any, text: str) -> bool:
    start = region.get("start") if isinstance(region, dict) else None
    return isinstance(start, int) and any(text.startswith(quote, min(start, len(text))) for quote in _quotes([region]))


def _fault(task: _Task, key: str, regions: list[Any]) -> BadRecord | None:
    if key not in task.texts:
        return None if task.row.error else missing(task.texts, "text")
    text = task.texts[key].strip()
    is_quoted = any(quote in text for quote in _quotes(regions))
    if _STORED_FILE.fullmatch(text) or (_ADDRESS.fullmatch(text) and regions and not is_quoted):
        return BadRecord(
            f"{key} is {shorten(text)}: the path of an upload or a link, and not the text that was labelled. "
            "Put the file's text in its place, or import the texts as a list of tasks."
        )
    return None
