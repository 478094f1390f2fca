"""`toolkit.load`: a model folder, on the runtime that it is for."""

from pathlib import Path

from toolkit.errors import UserError
from toolkit.model.folder import ModelFolder
from toolkit.model.model import Model
from toolkit.runtime.onnx_runner import OnnxRunner


def load(folder: str | Path, trust_code: bool = False, device: str = "cpu") -> Model:
    """Open a model folder. `trust_code` allows importing the module of a user's own task."""
    stored = ModelFolder(folder)
    if stored.runtime == "torch":
        return _load_torch(stored, trust_code, device)
    if device != "cpu":
        raise UserError("An exported model runs on the CPU. Leave --device out.")
    return _load_onnx(stored, trust_code)


def _load_torch(folder: ModelFolder, trust_code: bool, device: str) -> Model:
    from toolkit.model.network import Network

    network = Network.load(folder, trust_code)
    try:
        return network.to(device).model()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Can't use the device {device!r} ({str(error)[:120]}). Try --device cpu.") from None


def _load_onnx(folder: ModelFolder, trust_code: bool) -> Model:
    tasks = folder.tasks(trust_code)
    runners = {}
    for name in tasks:
        with folder.reading(f"the graphs of {name}"):
            files = folder.config["graphs"][name]
            runners[name] = OnnxRunner({method: folder.file(file).read_bytes() for method, file in files.items()})
    return Model(tasks, folder.tokenizer(), runners)
