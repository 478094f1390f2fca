"""The Hugging Face Hub's models and data sets."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkit.console import log
from toolkit.errors import UserError

# The Hub keeps a copy of each data set as Parquet under this revision.
_CONVERTED = "refs/convert/parquet"
# What `datasets` says of a set with a loading script, from version 4 on and before. The errors' types say nothing.
_ABOUT_SCRIPT = ("scripts are no longer supported", "execute the dataset script")
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The clients wrap what went wrong in errors of their own, which say less."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: Exception, source: str) -> str:
    """Why the Hub gave nothing of the repository `source`, and what to do about it."""
    from huggingface_hub import errors

    chain = list(_chain(error))
    statuses = {own.response.status_code for own in chain if isinstance(own, errors.HfHubHTTPError)}

    def has(*kinds: type) -> bool:
        return any(isinstance(own, kinds) for own in chain)

    if has(errors.HFValidationError):
        return f"{source} is no file, no folder and no id like owner/name. Check its spelling."
    if has(errors.GatedRepoError):
        return f"{source} is gated. Accept its terms on its page on the Hub, and {_LOG_IN}."
    if has(errors.RepositoryNotFoundError):  # the Hub hides which of the two it is
        return f"{source} doesn't exist, or is private. Check its id; if it is private, {_LOG_IN}."
    if has(errors.RevisionNotFoundError):
        return f"{source} has no such revision."
    if 404 in statuses:
        return f"{source} has no such file."
    if statuses & {401, 403}:
        return f"Access to {source} was refused (HTTP {min(statuses)}). Check its id and any proxy, and {_LOG_IN}."
    if statuses:
        return f"The Hub answered with HTTP {min(statuses)}. Try again later."
    if has(errors.OfflineModeIsEnabled):
        return "It isn't in the cache, and HF_HUB_OFFLINE is set. Unset it."
    if has(ConnectionError, TimeoutError, errors.LocalEntryNotFoundError):
        return "The Hub can't be reached, and it isn't in the cache. Check the network."
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300].rstrip(".") + "."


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
        raise UserError(f"Can't get {name} of {source} from the Hub. {_cause(error, source)} {remedy}") from None


def model_snapshot(source: str) -> Path:
    """A model folder of ours on the Hub, downloaded to the cache. `source` may end in `@REVISION`."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    name, _, revision = source.partition("@")
    disable_progress_bars()
    try:
        # Only the files that its config lists, so that another program's model is refused before it is downloaded.
        folder = Path(snapshot_download(name, revision=revision or None, allow_patterns="config.json"))
        config = json.loads((folder / "config.json").read_bytes()) if (folder / "config.json").is_file() else {}
        if "format_version" not in config:
            raise UserError(
                f"hf:{source} is not a model of this toolkit. Another model can be a --teacher, without hf:."
            )
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=config["files"]))
    except UserError:
        raise
    except Exception as error:  # as above
        raise UserError(f"Can't get hf:{source} from the Hub. {_cause(error, name)}") from None


def load_splits(source: str, revision: str | None = None) -> dict[str, Any]:
    """A data set by split. `source` is an id or a folder, with an optional `:configuration`."""
    import datasets

    name = source
    configuration = None
    if ":" in source[2:] and not Path(source).exists():
        name, configuration = source.rsplit(":", 1)
    datasets.disable_progress_bars()
    try:
        return dict(datasets.load_dataset(name, configuration, revision=revision, trust_remote_code=False))
    except Exception as error:  # as above
        if any(phrase in str(error) for phrase in _ABOUT_SCRIPT):
            return _converted_splits(name, configuration)
        raise UserError(
            f"Can't load the data set {source}. {_cause(error, name)} A configuration is named as hf:ID:NAME, and "
            "files that you downloaded are named by their paths."
        ) from None


def _converted_splits(name: str, configuration: str | None) -> dict[str, Any]:
    """A data set's loading script is never run. Its converted copy has the files `configuration/split/*.parquet`."""
    import datasets
    from huggingface_hub import list_repo_files

    problem = f"{name} has a loading script, which is never run"
    if Path(name).exists():
        raise UserError(f"{problem}. Name its data files instead.")
    try:
        listed = list_repo_files(name, repo_type="dataset", revision=_CONVERTED)
        files = [file.split("/") for file in listed if file.endswith(".parquet") and file.count("/") == 2]
        names = sorted({parts[0] for parts in files})
        chosen = configuration or (names[0] if len(names) == 1 else "default")
        if chosen not in names:
            remedy = f"Name one of its configurations as hf:{name}:NAME: {', '.join(names)}."
            raise UserError(f"{problem}. {remedy if names else 'Download its files, and name those instead.'}")
        by_split: dict[str, list[str]] = {}
        for parts in files:
            if parts[0] == chosen:
                by_split.setdefault(parts[1], []).append(f"hf://datasets/{name}@{_CONVERTED}/{'/'.join(parts)}")
        log.info(f"{problem}. Reading the Hub's copy of it, {_CONVERTED}.")
        if any(split.startswith("partial") for split in by_split):
            log.warning(f"The Hub converted only the first part of {name}.")
        data_files = {split.removeprefix("partial-").replace("-", "_"): own for split, own in by_split.items()}
        return dict(datasets.load_dataset("parquet", data_files=data_files))
    except UserError:
        raise
    except Exception as error:  # as above
        raise UserError(
            f"{problem}, and its copy {_CONVERTED} can't be loaded. {_cause(error, name)} Download its files, and "
            "name those instead."
        ) from None
