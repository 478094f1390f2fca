"""Small, fast GRU/attention models for seven NLP tasks."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.config.version import VERSION

if TYPE_CHECKING:
    from toolkit import nn
    from toolkit.errors import UserError
    from toolkit.io.table_writer import to_frame
    from toolkit.model.backbone import Backbone
    from toolkit.model.loading import load
    from toolkit.model.model import Model
    from toolkit.model.tables import TablePredictor
    from toolkit.pretraining.pretrain import pretrain
    from toolkit.task import Task
    from toolkit.training.fit import fit

__version__ = VERSION
__all__ = ["Backbone", "Model", "TablePredictor", "Task", "UserError", "fit", "load", "nn", "pretrain", "to_frame"]

# In a checkout, tasks/ and configs/ stand beside this package; in a wheel they are inside it.
_PACKAGE = Path(__file__).parent
if not (_PACKAGE / "tasks").is_dir():
    __path__.append(str(_PACKAGE.parent))

# Imported on first use: torch alone takes seconds to load, and many commands never need it.
_HOMES = {
    "Backbone": "model.backbone",
    "Model": "model.model",
    "TablePredictor": "model.tables",
    "Task": "task",
    "UserError": "errors",
    "fit": "training.fit",
    "load": "model.loading",
    "pretrain": "pretraining.pretrain",
    "to_frame": "io.table_writer",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("toolkit.nn")
    if name in _HOMES:
        return getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
