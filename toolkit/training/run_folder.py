"""A run's hold on its `--out` folder: the lock, and the options and checkpoint that let it be resumed."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from toolkit.config.groups import DataOptions, RunOptions
from toolkit.config.settings import flag, flatten, merge
from toolkit.data.writing import write_atomically
from toolkit.errors import UserError, shorten
from toolkit.model.folder import FORMAT_VERSION, check_writable
from toolkit.text.words import COARSE
from toolkit.training.job import Job, Options, plan

_LENGTH = ("epochs", "minutes", "trainer.max_epochs", "trainer.max_steps")
_NOT_KEPT = ("out", "resume", "overwrite")
_PATHS = ("train", "val", "test", "data", "images", "embeddings", "init", "weights")
_DEFAULTS = asdict(RunOptions()) | asdict(DataOptions())


def is_first_rank() -> bool:
    """Known before Lightning starts, from the variables that its launcher, torchrun and SLURM set."""
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))


@dataclass
class RunFolder:
    """On a rank other than the first, `path` is a temporary folder and `checkpoint` is only ever read."""

    job: Job
    path: Path
    checkpoint: Path
    scratch: Path
    extended: bool = False
    started: bool = False

    def start(self) -> None:
        """Training begins, so what an earlier run left to resume is no longer needed."""
        self.started = True
        if is_first_rank():
            for file in self.checkpoint.parent.glob("last-*"):
                if file != self.checkpoint:
                    file.unlink()


def _anchored(options: Any, key: str = "") -> Any:
    """Paths made absolute, so that a run can be resumed from any working folder."""
    if isinstance(options, dict):
        return {name: _anchored(value, name) for name, value in options.items()}
    if isinstance(options, list):
        return [_anchored(value, key) for value in options]
    is_path = key in _PATHS and isinstance(options, str) and options and Path(options).exists()
    return str(Path(options).resolve()) if is_path and (key != "data" or Path(options).is_dir()) else options


def _resumed(options: Options, record: Options) -> tuple[Options, bool]:
    """The stored options with any new length, and whether that is longer."""
    stored, asked = flatten(record["options"]), flatten(_anchored(options))
    settled = _DEFAULTS | stored
    length = {}
    for name, value in asked.items():
        if name in _NOT_KEPT or name == "trust_code" or _same(value, settled.get(name)):
            continue
        if name not in _LENGTH:
            raise UserError(
                f"Can't resume with {flag(name)} {shorten(value)}: the run began with "
                f"{shorten(settled[name]) if name in settled else 'its default'}. Leave it out, or start a new run."
            )
        length[name] = value
    kept = dict(record["options"])
    if length:
        kept = {name: value for name, value in kept.items() if name not in _LENGTH}
        kept["trainer"] = {
            name: value for name, value in kept.get("trainer", {}).items() if f"trainer.{name}" not in _LENGTH
        }
        lengths = {name: options[name] for name in _LENGTH if name in options}
        kept = merge(kept, lengths, {"trainer": options.get("trainer", {})})
    return kept, bool(length)


def _same(asked: Any, stored: Any) -> bool:
    try:
        return float(asked) == float(stored)
    except (TypeError, ValueError):
        return str(asked) == str(stored) or (isinstance(stored, bool) and str(asked).lower() == str(stored).lower())


def _read_record(file: Path) -> Options | None:
    try:
        record = json.loads(file.read_text("utf-8"))
        options = dict(record["options"])
        if "format_version" not in record and "init" not in options:  # the first release had only this splitter
            options = merge(options, {"backbone": {"splitter": COARSE}})
        return {"id": str(record["id"]), "options": options}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged ({error}). Delete its folder and start again.") from None


def _new_folder(job: Job) -> Path:
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (path := Path("runs") / f"{'-'.join(job.heads)[:60]}-{number}").mkdir()
            return path
    raise AssertionError


@contextmanager
def open_run(options: Options) -> Iterator[RunFolder]:
    resuming, out = bool(options.get("resume")), options.get("out")
    if resuming and not out:
        raise UserError("--resume needs the run's folder: add --out DIR.")
    record = _read_record(Path(out, "checkpoints", "run.json")) if resuming and out else None
    if resuming and record is None and not (options.get("task") or options.get("tasks")):
        raise UserError(f"{out} holds no run to resume. Start one with its full command.")
    extended = False
    if record:
        stored, extended = _resumed(options, record)
        options = stored | {"out": out, "resume": True, "overwrite": True}
    job = plan(options)
    name = f"last-{record['id'] if record else uuid4().hex[:8]}.ckpt"
    if not is_first_rank():
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            folder = Path(out) if record and out else Path(scratch)
            yield RunFolder(job, Path(scratch), folder / "checkpoints" / name, Path(scratch), extended)
        return
    path = Path(out) if out else _new_folder(job)
    was_there = bool(out) and path.exists()
    check_writable(path, job.run.overwrite)
    checkpoints = path / "checkpoints"
    run = RunFolder(job, path, checkpoints / name, checkpoints / "scratch", extended)
    try:
        with _locked(path):
            if not job.run.overwrite and any(checkpoints.glob("last-*.ckpt")):
                raise UserError(
                    f"{path} holds a run that was stopped. Go on with --resume, or replace it with --overwrite."
                )
            kept = _anchored({key: value for key, value in options.items() if key not in _NOT_KEPT})
            with _recorded(
                run,
                {"format_version": FORMAT_VERSION, "id": run.checkpoint.stem.removeprefix("last-"), "options": kept},
            ):
                yield run
    finally:
        if not run.started:
            for folder in (checkpoints, *([] if was_there else [path])):
                with suppress(OSError):
                    folder.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    (path / "checkpoints").mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / "checkpoints" / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def _recorded(run: RunFolder, record: Options) -> Iterator[None]:
    """The options are written before anything slow. A run that is refused puts the earlier ones back."""
    file = run.checkpoint.with_name("run.json")
    earlier = file.read_bytes() if file.exists() else None
    write_atomically(file, json.dumps(record, indent=2, default=repr).encode())
    shutil.rmtree(run.scratch, ignore_errors=True)
    run.scratch.mkdir(exist_ok=True)
    try:
        yield
    except UserError:
        if not run.started:
            write_atomically(file, earlier) if earlier else file.unlink()
        raise
    finally:
        shutil.rmtree(run.scratch, ignore_errors=True)
