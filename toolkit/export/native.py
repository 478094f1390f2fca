"""Which heads the native engine can run, and their weights."""

from toolkit.data.rows import Record
from toolkit.errors import UserError
from toolkit.export.checking import disagreement
from toolkit.model.network import Network
from toolkit.model.weights import distinct_weights
from toolkit.native.lexicon import vocabulary_arrays
from toolkit.native.weights import quantize_weights
from toolkit.runtime.native_runner import head_prefix, native_runner_type, weights_of_head
from toolkit.runtime.torch_runner import TorchRunner
from toolkit.text.tokenizer import Arrays, Tokenizer


def why_not_native(network: Network, name: str) -> str | None:
    task = network.tasks[name]
    runner_type = native_runner_type(task)
    if runner_type is None:
        return "the native engine has no head for this task"
    lacking = runner_type.lacks(task, network.backbone.settings)
    return lacking and f"the native engine has no {lacking}"


def native_weights(network: Network, names: list[str]) -> Arrays:
    """The backbone's weights and these heads' in 8 bits, with the vocabularies' tables."""
    if not names:
        return {}
    weights = {name: weight.detach().numpy() for name, weight in distinct_weights(network).items()}
    kept = {name: array for name, array in weights.items() if name.startswith("backbone.")}
    for index, (name, task) in enumerate(network.tasks.items()):
        runner_type = native_runner_type(task)
        if runner_type and name in names:
            prefix = head_prefix(index)
            own = {key.removeprefix(prefix): array for key, array in weights.items() if key.startswith(prefix)}
            own = runner_type.rearranged(own, network.backbone.settings)
            kept |= {prefix + key: array for key, array in own.items()}
    return quantize_weights(kept) | vocabulary_arrays(network.backbone.tokenizer)


def check_native(network: Network, name: str, tokenizer: Tokenizer, weights: Arrays, probes: list[Record]) -> None:
    task = network.tasks[name]
    runner_type = native_runner_type(task)
    assert runner_type is not None
    own = weights_of_head(weights, list(network.tasks).index(name))
    try:
        runner = runner_type(task, tokenizer, network.backbone.settings, own, graphs=None)
        problem = disagreement(runner.compare(TorchRunner(network.backbone, network.head(name)), probes), int8=True)
    except ValueError as error:
        problem = str(error)
    if problem:
        raise UserError(
            f"The export of {name} was not written: on the native engine, {problem}. Try it without --int8."
        )
