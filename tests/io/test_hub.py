"""The Hub's answers are played by its client's own errors; nothing here uses the network."""

from types import SimpleNamespace

import datasets
import huggingface_hub
import pytest
from huggingface_hub import errors

from toolkit import UserError
from toolkit.config.groups import DataOptions
from toolkit.io.hub import load_splits, model_file
from toolkit.io.sources import find_sources


def answer(kind, status):
    return kind("refused", response=SimpleNamespace(status_code=status, headers={}, request=None))


def wrapped(cause):
    error = errors.LocalEntryNotFoundError("An error happened")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (answer(errors.GatedRepoError, 403), "a/b is gated.*HF_TOKEN"),
        (answer(errors.RepositoryNotFoundError, 401), "doesn't exist, or is private"),
        (wrapped(answer(errors.HfHubHTTPError, 404)), "no such file"),
        (wrapped(answer(errors.HfHubHTTPError, 403)), "refused .HTTP 403"),
        (wrapped(answer(errors.HfHubHTTPError, 503)), "HTTP 503"),
        (wrapped(errors.OfflineModeIsEnabled()), "HF_HUB_OFFLINE"),
        (wrapped(OSError()), "can't be reached"),
        (errors.HFValidationError(), "no id like owner/name"),
    ],
)
def test_errors_name_their_cause(monkeypatch, error, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setattr(datasets, "load_dataset", fail)
    with pytest.raises(UserError, match=message):
        model_file("a/b", "config.json", "")
    with pytest.raises(UserError, match=message):
        load_splits("a/b")


def test_a_set_with_a_script_is_read_from_its_converted_copy(monkeypatch):
    def load(name, *_, data_files=None, **__):
        if name != "parquet":
            raise RuntimeError("Dataset scripts are no longer supported, but found b.py")
        return data_files

    files = [".gitattributes", "de/train/0000.parquet", "en/train/0000.parquet", "en/partial-test/0000.parquet"]
    monkeypatch.setattr(datasets, "load_dataset", load)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: files)
    assert load_splits("a/b:en") == {
        "train": ["hf://datasets/a/b@refs/convert/parquet/en/train/0000.parquet"],
        "test": ["hf://datasets/a/b@refs/convert/parquet/en/partial-test/0000.parquet"],
    }
    with pytest.raises(UserError, match="hf:a/b:NAME: de, en"):
        load_splits("a/b")


def test_a_script_in_a_sets_name_is_no_loading_script(tmp_path):
    (tmp_path / "call-transcripts").mkdir()
    with pytest.raises(UserError, match="Can't load the data set"):
        load_splits(str(tmp_path / "call-transcripts"))


def test_a_folders_script_is_not_run(file):
    script = file("mine/mine.py", "raise SystemExit")
    with pytest.raises(UserError, match="never run"):
        load_splits(str(script.parent))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["squad2/train-v2.0.json", "squad2/dev-v2.0.json"], {"train": [0], "test": [1]}),
        ([f"cmrc2018/cmrc2018_{part}.json" for part in ("train", "dev", "trial")], {"train": [0], "test": [1]}),
        (["squad2/dev-v2.0.json"], {"train": [0]}),
        (["mine/train/test_results.ann", "mine/dev/a.ann", "mine/dev/annotation.conf"], {"train": [0], "val": [1]}),
    ],
)
def test_a_folders_splits_stay_apart(file, tmp_path, names, expected):
    paths = [file(name, "") for name in names]
    sources, options = find_sources(DataOptions(data=str(tmp_path / names[0].partition("/")[0])), None)
    assert {split: list(map(paths.index, source.paths)) for split, source in sources.items()} == expected
    assert bool(options.test_fraction) == (len(names) == 1)
