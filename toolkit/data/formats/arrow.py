"""Parquet files and Arrow tables, which is how the Hub stores its data sets."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkit.config import limits
from toolkit.data.files import too_large, unpacked_limit
from toolkit.data.rows import Row
from toolkit.errors import BadRecord, UserError


def parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
            limit = min(unpacked_limit(path), 2 * limits.DOCUMENT_BYTES)
            if max(groups, default=0) > limit:
                raise too_large(path, limit)
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
            yield from arrow_rows(file.iter_batches(256), described.get("info", {}).get("features", {}), path)
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"{path} is not a readable Parquet file ({cause}). Export it again.") from None


def _label_names(features: dict[str, Any]) -> dict[str, dict[int, str]]:
    """For each column of labels, or of lists of labels, their names by number."""
    names = {}
    for key, feature in features.items():
        described = feature[0] if isinstance(feature, list) else feature
        inner = described.get("feature", described)
        if isinstance(inner, dict) and isinstance(inner.get("names"), list):
            names[key] = dict(enumerate(inner["names"]))
    return names


def arrow_rows(batches: Any, features: dict[str, Any], path: Path) -> Iterator[Row]:
    """The Hub stores a label as its index. Rows hold its name."""
    labels = _label_names(features)
    records = (values for batch in batches for values in batch.to_pylist())
    for number, values in enumerate(records, 1):
        row = Row(values, path, f"row {number}")
        for key in labels.keys() & values.keys():
            names = labels[key]
            value = values[key]
            try:
                values[key] = [names[index] for index in value] if isinstance(value, list) else names[value]
            except (KeyError, TypeError):
                row.error = BadRecord(f"{key} holds a number that is none of its {len(names)} labels.")
        yield row
