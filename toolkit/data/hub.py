"""The Hugging Face Hub's models and data sets, and Parquet, which is how it stores them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkit.config import limits
from toolkit.data.files import too_large, unpacked_limit
from toolkit.data.rows import Row
from toolkit.errors import BadRecord, UserError


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def model_file(source: str, name: str, remedy: str) -> Path:
    """A file of a Hub model, or of a folder in the same layout."""
    if Path(source).is_dir():
        if not (Path(source) / name).is_file():
            raise UserError(f"{source} has no {name}. {remedy}")
        return Path(source) / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, name))
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        raise UserError(f"Can't get {name} of {source} from the Hub ({_cause(error)}). {remedy}") from None


def load_splits(source: str, revision: str | None = None) -> dict[str, Any]:
    """A data set by split. `source` is an id or a folder, with an optional `:configuration`."""
    import datasets

    name, configuration = source, None
    if ":" in source[2:] and not Path(source).exists():
        name, configuration = source.rsplit(":", 1)
    datasets.disable_progress_bars()
    try:
        return dict(datasets.load_dataset(name, configuration, revision=revision))
    except Exception as error:  # as above
        raise UserError(
            f"Can't load the data set {source} ({_cause(error)}). Check its id and the network, name a configuration "
            "as hf:ID:NAME, or download the files and give them to --train."
        ) from None


def dataset_rows(dataset: Any, name: str) -> Iterator[Row]:
    return _arrow_rows(dataset.with_format("arrow").iter(256), dataset.features.to_dict(), Path(name))


def parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
            if max(groups, default=0) > (limit := min(unpacked_limit(path), 2 * limits.DOCUMENT_BYTES)):
                raise too_large(path, limit)
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
            yield from _arrow_rows(file.iter_batches(256), described.get("info", {}).get("features", {}), path)
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError, UnicodeError) as error:
        raise UserError(f"{path} is not a readable Parquet file ({_cause(error)}). Export it again.") from None


def _arrow_rows(batches: Any, features: dict[str, Any], path: Path) -> Iterator[Row]:
    """The Hub stores a label as its index. Rows hold its name."""
    described = {key: feature[0] if isinstance(feature, list) else feature for key, feature in features.items()}
    inner = {key: feature.get("feature", feature) for key, feature in described.items()}
    labels = {
        key: dict(enumerate(kind["names"])) for key, kind in inner.items() if isinstance(kind, dict) and "names" in kind
    }
    for number, values in enumerate((values for batch in batches for values in batch.to_pylist()), 1):
        row = Row(values, path, f"row {number}")
        for key in labels.keys() & values.keys():
            names, value = labels[key], values[key]
            try:
                values[key] = [names[index] for index in value] if isinstance(value, list) else names[value]
            except KeyError:
                row.error = BadRecord(f"{key} holds a number that is none of its {len(names)} labels.")
        yield row
