"""A run's hold on its `--out` folder: the lock, and the options and checkpoint that let it be resumed."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Protocol, TypeVar
from uuid import uuid4

from filelock import FileLock, Timeout

from toolkit.config.groups import DataOptions, RunOptions
from toolkit.config.settings import Options, flag, flatten, merge, path_names, resolved
from toolkit.console import log, shell_word
from toolkit.errors import UserError, shorten
from toolkit.io.writing import json_bytes, write_atomically
from toolkit.model.folder import BACKBONES, SHIPPED, check_writable, earlier_run_facts, holds_model
from toolkit.model.migrate import FORMAT_VERSION, upgrade_run_files, upgraded_run
from toolkit.training.options import has_several_devices

_LENGTH = ("epochs", "minutes", "trainer.max_epochs", "trainer.max_steps")
_NOT_KEPT = ("out", "resume", "overwrite")
# Git and `hf upload` both read a .gitignore at a folder's top.
_IGNORED = b"# These hold paths and training data, and no prediction needs them.\n/checkpoints/\n/logs/\n"
_DEFAULTS = asdict(RunOptions(init="auto")) | asdict(DataOptions())


def _is_first_rank(options: Options) -> bool:
    """Known before Lightning starts, from the variables that its launcher, torchrun and SLURM set."""
    ranks = (os.environ.get(name, "0") for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))
    return not has_several_devices(options.get("trainer", {})) or all(rank == "0" for rank in ranks)


class Resolved(Protocol):
    """What this file needs of the config of `fit` or `pretrain`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def name(self) -> str: ...

    @property
    def run(self) -> RunOptions: ...

    @property
    def setting_kinds(self) -> list[type]: ...


Config = TypeVar("Config", bound=Resolved)


@dataclass
class RunFolder:
    """On a rank other than the first, `path` is a temporary folder and `checkpoints` is only ever read.

    All that a run writes under `checkpoints` bears its `id`, and nothing else there is ever deleted.
    """

    path: Path
    checkpoints: Path
    id: str
    extended: bool = False
    #: The ids of the runs that this one replaces.
    replaces: list[str] = field(default_factory=list)
    started: bool = False
    is_first_rank: bool = True
    #: `--trainer.fast_dev_run`, which leaves the folder as it was.
    is_trial: bool = False
    #: What `--init` came to: a shipped backbone's name, "none", or a folder under `checkpoints`.
    chosen_backbone: str | None = None

    @property
    def keeps_model(self) -> bool:
        return self.is_first_rank and not self.is_trial

    @property
    def checkpoint(self) -> Path:
        return self.checkpoints / f"last-{self.id}.ckpt"

    @property
    def scratch(self) -> Path:
        """For files that last only as long as the process."""
        return self.checkpoints / f"scratch-{self.id}" if self.is_first_rank else self.path

    @property
    def cache(self) -> Path:
        """For files that a resumed run can use again."""
        return self.checkpoints / f"cache-{self.id}"

    def start(self) -> None:
        """Work begins, so what an earlier run left to resume is no longer needed."""
        if not self.keeps_model:
            return
        self.started = True
        if not (self.path / ".gitignore").exists():
            write_atomically(self.path / ".gitignore", _IGNORED)
        for earlier in self.replaces:
            (self.checkpoints / f"last-{earlier}.ckpt").unlink(missing_ok=True)
            for kind in ("scratch", "cache", "init"):
                shutil.rmtree(self.checkpoints / f"{kind}-{earlier}", ignore_errors=True)
        for own in (*self.replaces, self.id):  # a checkpoint that a kill cut off
            for file in self.checkpoints.glob(f"*last-{own}.*partial"):
                file.unlink()

    def with_its_backbone(self, config: Config) -> Config:
        name = self.chosen_backbone
        if name in (None, "none"):
            return config
        # The whole path, as users have folders named `en`.
        path = (SHIPPED if name in BACKBONES else self.checkpoints) / str(name)
        return replace(config, run=replace(config.run, init=str(path)))

    def note_backbone(self, name: str) -> None:
        self.chosen_backbone = name
        if self.is_first_rank:
            file = self.checkpoints / "run.json"
            write_atomically(file, json_bytes(json.loads(file.read_bytes()) | {"chosen_backbone": name}))

    def holds_finished_model(self) -> bool:
        """A stopped run never replaces one."""
        return holds_model(self.path) and not earlier_run_facts(self.path).get("stopped")

    def tell_stopped(self, command: str, holds: str) -> None:
        path = shell_word(str(self.path))
        log.warning(f"Stopped. {path} holds {holds}. Go on with: python -m toolkit {command} --resume --out {path}")


def _resumed(options: Options, record: Options) -> tuple[Options, bool]:
    """The stored options with any new length, and whether that is longer."""
    stored = flatten(record["options"])
    asked = flatten(options)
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
    if isinstance(asked, list) and isinstance(stored, list):
        return len(asked) == len(stored) and all(map(_same, asked, stored))
    with suppress(OSError, TypeError, ValueError):
        if isinstance(asked, str) and Path(asked).samefile(stored):
            return True
    try:
        return float(asked) == float(stored)
    except (TypeError, ValueError):
        return str(asked) == str(stored) or (isinstance(stored, bool) and str(asked).lower() == str(stored).lower())


def _read_record(file: Path) -> Options | None:
    try:
        stored = json.loads(file.read_text("utf-8"))
        record: Options = {"replaces": [], "chosen_backbone": None} | upgraded_run(stored)
        if not all(re.fullmatch("[0-9a-f]{8}", own) for own in (record["id"], *record["replaces"])):
            raise ValueError("it names no run")
        return record | {"options": dict(record["options"])}
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{file} is damaged, or is not the record of a run ({error}). Move it, or choose another --out."
        ) from None


def _new_folder(name: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            path = Path("runs") / f"{name[:60]}-{number}"
            path.mkdir()
            return path
    raise AssertionError


@contextmanager
def open_run(options: Options, resolve: Callable[[Options], Config]) -> Iterator[tuple[Config, RunFolder]]:
    """`resolve` checks the options, which for a resumed run are the stored ones."""
    out = options.get("out")
    resumed = None
    extended = False
    if options.get("resume"):
        if not out:
            raise UserError("--resume needs the run's folder: add --out DIR.")
        resumed = _read_record(Path(out, "checkpoints", "run.json"))
        if resumed:
            stored, extended = _resumed(options, resumed)
            options = stored | {"out": out, "resume": True, "overwrite": True}
        elif not any(options.get(name) for name in ("task", "tasks", "text")):
            raise UserError(f"{out} holds no run to resume. Start one with its full command.")

    # Paths are made absolute once, so that a run and its resumption see the same ones from any working folder.
    options = resolved(options, path_names(resolve(options).setting_kinds))
    config = resolve(options)
    folder_at = partial(
        RunFolder,
        id=resumed["id"] if resumed else uuid4().hex[:8],
        extended=extended,
        is_trial=bool(options.get("trainer", {}).get("fast_dev_run")),
        chosen_backbone=resumed["chosen_backbone"] if resumed else None,
    )
    if not _is_first_rank(options):
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            run = folder_at(Path(scratch), Path(out or scratch, "checkpoints"), is_first_rank=False)
            yield run.with_its_backbone(config), run
        return

    path = Path(out) if out else _new_folder(config.name)
    was_there = bool(out) and path.exists()
    had_checkpoints = (path / "checkpoints").exists()
    check_writable(path, config.run.overwrite)
    run = folder_at(path, path / "checkpoints")
    try:
        with _locked(run.checkpoints):
            run.replaces = _replaced_runs(run, config.run.overwrite)
            if resumed:
                run.chosen_backbone = upgrade_run_files(resumed, run.checkpoints) or run.chosen_backbone
            record = {
                "format_version": FORMAT_VERSION,
                "id": run.id,
                "replaces": run.replaces,
                "chosen_backbone": run.chosen_backbone,
                "options": {key: value for key, value in options.items() if key not in _NOT_KEPT},
            }
            with _recorded(run, record):
                yield run.with_its_backbone(config), run
    finally:
        if not run.started:  # a refused run leaves no empty folders
            with suppress(OSError):
                if not had_checkpoints:
                    run.checkpoints.rmdir()
                if not was_there:
                    path.rmdir()


def _replaced_runs(run: RunFolder, overwrite: bool) -> list[str]:
    earlier = _read_record(run.checkpoints / "run.json")
    ids = [earlier["id"], *earlier["replaces"]] if earlier else []
    ids = [own for own in ids if own != run.id and any(run.checkpoints.glob(f"*-{own}*"))]
    if not overwrite and any((run.checkpoints / f"last-{own}.ckpt").exists() for own in ids):
        raise UserError(
            f"{run.path} holds a run that was stopped. Go on with --resume, or replace it with --overwrite."
        )
    return ids


@contextmanager
def _locked(checkpoints: Path) -> Iterator[None]:
    file = checkpoints / "lock"
    if checkpoints.is_file() or file.is_dir() or (file.exists() and file.stat().st_size):
        taken = checkpoints if checkpoints.is_file() else file
        raise UserError(f"{taken} is not part of a run, and a run needs that name. Move it, or choose another --out.")
    checkpoints.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another run is writing to {checkpoints.parent}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
        lock.release()


@contextmanager
def _recorded(run: RunFolder, record: Options) -> Iterator[None]:
    """The options are written before anything slow. A run that is refused, or only tried, puts the earlier back."""
    file = run.checkpoints / "run.json"
    earlier = file.read_bytes() if file.exists() else None

    def put_back() -> None:
        if run.started:
            return
        if earlier:
            write_atomically(file, earlier)
        else:
            file.unlink()

    write_atomically(file, json.dumps(record, indent=2, default=repr).encode())
    shutil.rmtree(run.scratch, ignore_errors=True)
    run.scratch.mkdir(exist_ok=True)
    try:
        yield
        put_back()
    except UserError:
        put_back()
        raise
    finally:
        shutil.rmtree(run.scratch, ignore_errors=True)
