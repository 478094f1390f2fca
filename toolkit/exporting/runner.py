"""Runs an exported head."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toolkit.errors import UserError
from toolkit.folder import ModelFolder
from toolkit.model import Model

EXTRA = 'Install the toolkit with its "export" extra: pip install ".[export]" in its folder.'


class OnnxRunner:
    """`graphs` holds the ONNX model of each method."""

    def __init__(self, graphs: Mapping[str, bytes]) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise UserError(f"An exported model needs onnxruntime. {EXTRA}") from None
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Each graph has its own threads, and those of an idle one must not spin against the one at work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._graphs: dict[str, Any] = {}
        for method, content in graphs.items():
            session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            names = ([port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs()))
            self._graphs[method] = (session, *names)

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        session, wanted, given = self._graphs[method]
        results = session.run(given, {name: inputs[name] for name in wanted})
        return {name.removeprefix("out_"): result for name, result in zip(given, results, strict=True)}

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result)


def load_exported(folder: ModelFolder, trust_code: bool) -> Model:
    tasks, runners = folder.tasks(trust_code), {}
    for name in tasks:
        with folder.reading(f"the graphs of {name}"):
            files = folder.config["graphs"][name]
            runners[name] = OnnxRunner({method: folder.file(file).read_bytes() for method, file in files.items()})
    return Model(tasks, folder.tokenizer(), runners)
