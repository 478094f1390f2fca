"""The models that ship with the toolkit. Each is a whole model folder, so none needs a network."""

from pathlib import Path

from toolkit.model.folder import ModelFolder

SHIPPED = Path(__file__).with_name("backbones")
BACKBONES = ("en", "multi")


def model_folder(name: str | Path) -> ModelFolder:
    """The model in the folder of that name or, where there is no such folder, the shipped one."""
    is_shipped = str(name) in BACKBONES and not Path(name).is_dir()
    return ModelFolder(SHIPPED / name if is_shipped else name)
