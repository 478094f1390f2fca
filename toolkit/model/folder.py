"""The model folder: reading it, and replacing it in one step.

A folder also holds checkpoints, logs and perhaps the user's own files, so it can't be swapped as a whole. New files are
written to `.writing`, and renaming that to `.ready` is the one step that changes the model: readers look there first.
The files are then moved into place, and whoever writes next finishes a move that was cut off.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from hashlib import blake2b, file_digest, sha256
from pathlib import Path, PurePath
from typing import Any

import tokenizers
from safetensors import numpy as safetensors

from toolkit.config.groups import BackboneSettings
from toolkit.config.settings import storable
from toolkit.config.version import VERSION
from toolkit.errors import UserError
from toolkit.io.hub import model_snapshot
from toolkit.io.writing import json_bytes, write_through
from toolkit.model.migrate import FORMAT_VERSION, upgraded_config
from toolkit.registry import TASKS, task_class, task_name
from toolkit.task import KeepsText, Task
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.vectors import Vectors

WEIGHTS = "model.safetensors"
PRETRAINING = "pretraining.safetensors"
_WRITING = ".writing"
_READY = ".ready"
_STALE = ".stale"
_EDITABLE = ("metrics.json", "README.md", "requirements.txt")  # no prediction depends on them
_USUAL_FILES = ("config.json", "tokenizer.json", WEIGHTS, "metrics.json", "README.md")
SHIPPED = Path(__file__).with_name("backbones")
BACKBONES = ("en", "multi")
SHIPPED_MODELS = (*BACKBONES, "en-ner")
# Beside a matrix in 8 bits, the scale of each of its rows.
SCALES = ".scales"


class ModelFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not holds_model(self.path):
            stopped = (self.path / "checkpoints").is_dir()
            remedy = f"Finish it with: fit --resume --out {path}" if stopped else "Give the --out folder of a `fit`."
            raise UserError(f"{path} is not a model folder: it has no config.json. {remedy}")
        self._checksums: dict[str, str] = {}
        with self.reading("config.json") as file:
            self.config = upgraded_config(json.loads(file.read_text("utf-8-sig")))
            if (version := self.config["format_version"]) > FORMAT_VERSION:
                raise UserError(
                    f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade the toolkit."
                )
            self._checksums = dict(self.config["checksums"])
            state_files = list(_state_files(self.config))
        for state, key, name in state_files:
            with self.reading(name) as file:
                state[key] = file.read_bytes().decode()

    @property
    def runtime(self) -> str:
        return str(self.config["runtime"])

    @property
    def is_export(self) -> bool:
        return "graphs" in self.config

    def file(self, name: str) -> Path:
        """A file's path, once its checksum is found right."""
        if PurePath(name).anchor or ".." in PurePath(name).parts:
            raise ValueError(f"{name} lies outside the folder")
        path = _current(self.path, name)
        if name in self._checksums and not path.exists() and self.config.get("shares_files_of") in BACKBONES:
            path = SHIPPED / self.config["shares_files_of"] / name
        if name in self._checksums and file_checksum(path) != self._checksums[name]:
            raise ValueError(f"{name} has the wrong checksum: it has changed, or is another model's")
        return path

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """A file's path. Whatever goes wrong in reading it is reported as damage."""
        try:
            yield self.file(name)
        except (UserError, ImportError):
            raise
        except Exception as error:  # tokenizers and ONNX Runtime raise bare Exceptions
            cause = f"{type(error).__name__}: {str(error).strip()[:200]}"
            raise UserError(
                f"The model in {self.path} is damaged: can't use {name} ({cause}). Copy the whole folder again, "
                "or train it again."
            ) from None

    def backbone_settings(self) -> BackboneSettings:
        with self.reading("config.json"):
            return BackboneSettings(**self.config["backbone"])

    def metrics(self) -> dict[str, dict[str, float]]:
        with self.reading("metrics.json") as file:
            return dict(json.loads(file.read_text("utf-8-sig"))) if file.exists() else {}

    def tokenizer(self) -> Tokenizer:
        with self.reading("config.json"):
            whole_words = [bool(entry["whole_words"]) for entry in self.config["vectors"]]
        vectors = []
        for index, whole in enumerate(whole_words):
            with self.reading(f"vectors/table-{index}.safetensors") as file:
                stored = safetensors.load_file(file)
                vectors.append(Vectors.of_arrays(self._vocabulary(f"vectors/tokenizer-{index}.json"), stored, whole))
        return Tokenizer(self._bpe("tokenizer.json"), vectors, self.backbone_settings())

    def require_weights(self) -> None:
        if self.is_export:
            raise UserError(f"{self.path} is an exported model, without torch weights. Use the folder it came from.")

    def weights(self) -> Arrays:
        """The network's, by torch's names for them."""
        self.require_weights()
        with self.reading(WEIGHTS) as file:
            stored = safetensors.load(file.read_bytes())  # not mapped, so that Windows can still replace the file
            scales = {name.removesuffix(SCALES): stored.pop(name) for name in list(stored) if name.endswith(SCALES)}
            return stored | {name: stored[name] * own for name, own in scales.items()}

    def _vocabulary(self, name: str) -> tokenizers.Tokenizer | str:
        """Its checksum vouches for a tokenizer's JSON. Without one, only building it does."""
        if name not in self._checksums:
            return self._bpe(name)
        with self.reading(name) as file:
            return file.read_text("utf-8")

    def _bpe(self, name: str) -> tokenizers.Tokenizer:
        with self.reading(name) as file:
            return tokenizers.Tokenizer.from_str(file.read_text("utf-8"))

    def tasks(self, trust_code: bool = False) -> dict[str, Task]:
        with self.reading("config.json"):
            return restore_tasks(self.config, trust_code, str(self.path))

    @property
    def is_pretrained(self) -> bool:
        """Whether its backbone comes from `pretrain`, at first or second hand."""
        return "pretraining" in self.config or bool(self.run_facts().get("pretrained"))

    def run_facts(self) -> dict[str, Any]:
        return dict(self.config.get("run", {}))


def restore_tasks(config: Mapping[str, Any], trust_code: bool, origin: str) -> dict[str, Task]:
    tasks = {}
    for name, head in config["heads"].items():
        if head["task"] not in TASKS and not trust_code:
            raise UserError(
                f"{origin} uses the task {head['task']}, and loading it runs that module's code. "
                "If you trust it, add --trust-code (trust_code=True)."
            )
        tasks[name] = task_class(head["task"]).restore(head["settings"], head["state"])
    return tasks


def earlier_run_facts(folder: Path) -> dict[str, Any]:
    """Those of the model that `folder` holds now, if it holds one that can be read."""
    try:
        return ModelFolder(folder).run_facts()
    except UserError:
        return {}


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _state_files(config: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each part of a head's state that has a file of its own: the state, the key, and the file's name."""
    for head in config["heads"].values():
        for key, name in head["state_files"].items():
            yield head["state"], key, name


def _current(folder: Path, name: str) -> Path:
    ready = folder / _READY / name
    return ready if ready.exists() else folder / name


def holds_model(folder: Path) -> bool:
    return _current(folder, "config.json").is_file()


def _own_files(folder: Path) -> list[str]:
    """The files of the model in `folder`, by its own list. A config.json of some other program has none."""
    try:
        names = json.loads(_current(folder, "config.json").read_text("utf-8-sig"))["files"]
        return [name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def check_writable(folder: Path, overwrite: bool, names: tuple[str, ...] = _USUAL_FILES) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Choose a folder for --out.")
    own = _own_files(folder)
    if own and not overwrite:
        raise UserError(f"{folder} already holds a model. Choose another --out, or replace it with --overwrite.")
    if foreign := [name for name in names if name not in own and (folder / name).exists()]:
        raise UserError(f"{folder / foreign[0]} is not part of a model and would be lost. Move it, or change --out.")


def describe(
    tokenizer: Tokenizer, backbone: BackboneSettings, tasks: Mapping[str, Task], native: list[str] | None = None
) -> dict[str, Any]:
    """What config.json says of a model. With `native`, the engine runs its backbone and the heads of those names."""
    heads = {name: _described_head(task, index) for index, (name, task) in enumerate(tasks.items())}
    vectors = [{"whole_words": source.whole_words} for source in tokenizer.vectors]
    return {
        "format_version": FORMAT_VERSION,
        "toolkit_version": VERSION,
        **({"runtime": "torch"} if native is None else {"runtime": "native", "native": native}),
        "backbone": asdict(backbone),
        "vectors": vectors,
        "heads": heads,
    }


def _described_head(task: Task, index: int) -> dict[str, Any]:
    state = task.stored_state()
    files = {key: Path(name) for key, name in task.state_files.items() if state[key]}
    return {
        "task": task_name(type(task)),
        "settings": {group: storable(getattr(task.settings, group)) for group in task.groups()},
        "state": state,
        "state_files": {key: f"{file.stem}-{index}{file.suffix}" for key, file in files.items()},
        "users_text": task.users_text() if isinstance(task, KeepsText) else [],
    }


def tokenizer_files(tokenizer: Tokenizer) -> dict[str, bytes]:
    files = {"tokenizer.json": tokenizer.bpe.to_str().encode()}
    for index, source in enumerate(tokenizer.vectors):
        files[f"vectors/table-{index}.safetensors"] = safetensors.save(source.arrays())
        files[f"vectors/tokenizer-{index}.json"] = source.tokenizer_json.encode()
    return files


def tokenizer_digest(tokenizer: Tokenizer) -> str:
    files = tokenizer_files(tokenizer)
    return blake2b(b"".join(content for name, content in files.items() if name.endswith(".json"))).hexdigest()


def write_model(folder: Path, config: Mapping[str, Any], files: Mapping[str, bytes], overwrite: bool) -> None:
    """After a crash at any moment, the folder opens as either the earlier model or this one."""
    _move_into_place(folder)
    config = deepcopy(config)
    files = dict(files)
    for state, key, name in _state_files(config):  # config.json stays small enough to read
        files[name] = state[key].encode()
        state[key] = name
    names = (*files, "config.json")
    check_writable(folder, overwrite, names)
    stale = [name for name in _own_files(folder) if name not in names]
    checksums = {name: checksum(content) for name, content in files.items() if name not in _EDITABLE}
    listed = {**config, "files": names, "checksums": checksums}
    contents = {**files, "config.json": json_bytes(listed), _STALE: json_bytes(stale)}
    staging = folder / _WRITING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for name, content in contents.items():
            write_through(staging / name, content)
        staging.rename(folder / _READY)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _move_into_place(folder)


def _move_into_place(folder: Path) -> None:
    ready = folder / _READY
    if not ready.is_dir():
        return
    if (ready / _STALE).exists():
        for name in json.loads((ready / _STALE).read_text("utf-8")):
            if (folder / name).resolve().is_relative_to(folder.resolve()):
                (folder / name).unlink(missing_ok=True)
        (ready / _STALE).unlink()
    for file in [file for file in ready.rglob("*") if file.is_file()]:
        target = folder / file.relative_to(ready)
        target.parent.mkdir(exist_ok=True)
        file.replace(target)
    shutil.rmtree(ready)


def model_path(name: str | Path) -> Path:
    """The folder of that name or, where there is none, a shipped model's, or the download of `hf:USER/MODEL`."""
    if Path(name).is_dir():
        return Path(name)
    if str(name) in SHIPPED_MODELS:
        if not holds_model(SHIPPED / name):
            raise UserError(
                f"The slim install has no {name}. With the full one, `export {name} --int8` gives a folder."
            )
        return SHIPPED / name
    return model_snapshot(str(name).removeprefix("hf:")) if str(name).startswith("hf:") else Path(name)


def model_folder(name: str | Path) -> ModelFolder:
    return ModelFolder(model_path(name))
