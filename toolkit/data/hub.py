"""The Hugging Face Hub's models and data sets."""

from pathlib import Path
from typing import Any

from toolkit.errors import UserError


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
