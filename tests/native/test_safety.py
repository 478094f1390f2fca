"""Whatever a folder or a caller gives the engine, it answers or raises. These tests also run under the sanitizers."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit
from toolkit.config import process
from toolkit.native.characters import classify
from toolkit.native.runner import NativeBackend, instruction_sets

pytestmark = pytest.mark.usefixtures("engine")

HEADS = ["ner", "qa", "translation"]
TEXTS = [
    "Ana Lund left Oslo on Monday.",
    "",
    "Zoë's naïve café in Łódź, 東京 and القاهرة 👩‍💻",
    "x" * 300 + " a" + "\u0301" * 200,
    "One line.\n\nAnother from Peter Brown in Paris. " * 6,
    " ".join(f"w{number}" for number in range(140)),
    "?",
]


@pytest.fixture(scope="module")
def model(engine, folder):
    return toolkit.load(folder)


def inputs(name, texts=TEXTS):
    return [{"context": text, "question": "Who left Oslo?"} for text in texts] if name == "qa" else texts


def remade(model, name, weights=None, instruction_set=None):
    kind, (task, tokenizer, own, graphs) = model.predictor(name).backend.__reduce__()
    runner = kind(task, tokenizer, own if weights is None else weights, graphs, instruction_set)
    return toolkit.Model({name: task}, tokenizer, {name: runner})


def emissions(runner, rows):
    return runner.encode_words(rows)["emissions"]


def calls_of(model, name, monkeypatch):
    """A real engine, and the arguments of one call to each of the methods that prediction uses."""
    fresh = remade(model, name)
    runner = fresh.predictor(name).backend
    real = runner.engine
    calls = {}

    class Spy:
        def run(self, method, arguments):
            calls.setdefault(method, arguments)
            return real.run(method, arguments)

    monkeypatch.setattr(runner, "engine", Spy())
    fresh.predict(inputs(name, TEXTS[:1] * 2), name)
    fresh.predict(inputs(name, ["Ana left\nOslo"]), name)
    fresh.explain(inputs(name, TEXTS[:1]), name)
    if name == "ner":
        runner.encode_words([["Ana", "left"]])
    return real, calls


def misshapen(array):
    """Other types and shapes, which the engine must not read as if they were right."""
    array = np.atleast_1d(array)
    yield array.astype(np.float64)
    yield np.zeros(array.shape, np.int32 if array.dtype == np.int8 else np.int8)
    yield array[:0].copy()
    yield array[:-1].copy()
    yield array[..., :-1].copy()
    yield np.concatenate([array, array], -1)


def misfilled(array):
    limits = {"i": (-1, -128, 127), "f": (np.nan, np.inf, -1e38)}[array.dtype.kind]
    for value in (*limits, 2**31 - 1, 2**20, 0) if array.dtype == np.int32 else limits:
        yield np.full_like(array, value)


@pytest.mark.parametrize("name", HEADS)
def test_the_head_is_native(model, name):
    assert isinstance(model.predictor(name).backend, NativeBackend)


@pytest.mark.parametrize("name", HEADS)
def test_an_output_depends_on_neither_batch_nor_threads_nor_instruction_set(model, name, monkeypatch):
    monkeypatch.setattr(process, "_limit", 1)
    alone = [model.predict([one], name)[0] for one in inputs(name)]
    for instruction_set in instruction_sets():
        assert remade(model, name, instruction_set=instruction_set).predict(inputs(name), name) == alone
    monkeypatch.setattr(process, "_limit", 3)
    copies = 30 if name == "ner" else 4
    assert model.predict(inputs(name) * copies, name) == alone * copies
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda one: model.predict([one], name)[0], inputs(name))) == alone


def test_a_full_cache_changes_nothing(model):
    runner = remade(model, "ner").predictor("ner").backend
    before = emissions(runner, [["Ana", "left", "Oslo"]])
    runner.tag_words([[f"w{row}x{column}" for column in range(20)] for row in range(2700)])
    assert np.array_equal(emissions(runner, [["Ana", "left", "Oslo"]]), before)


def test_a_pickled_model_predicts_alike(model):
    copy = pickle.loads(pickle.dumps(model))
    assert all(copy.predict(inputs(name)[:3], name) == model.predict(inputs(name)[:3], name) for name in HEADS)


@given(texts=st.lists(st.text(max_size=60), max_size=4))
def test_text_and_words_give_the_same_spans(model, texts):
    runner = model.predictor("ner").backend
    texts = [f"Ana Lund {text} in Oslo".replace("\n", " ").replace("\r", " ") for text in texts]
    words = [model.tokenizer.split_words(text) for text in texts]
    by_words = runner.tag_words([own.words for own in words])
    for found, expected, own in zip(runner.tag_texts(texts), by_words, words, strict=True):
        assert [span[:4] for span in found] == [(own.starts[a], own.ends[b], *rest[:2]) for a, b, *rest in expected]


@pytest.mark.parametrize("name", HEADS)
def test_damaged_weights_are_refused_or_harmless(model, name, monkeypatch):
    from toolkit.native import _engine

    made = []
    real = _engine.Engine
    monkeypatch.setattr(_engine, "Engine", lambda *arguments: made.append(arguments) or real(*arguments))
    _, calls = calls_of(model, name, monkeypatch)
    head, arrays, *rest = made[0]
    refused = set()
    for key, array in arrays.items():
        without = {other: arrays[other] for other in arrays if other != key}
        for damaged in [without, *(without | {key: wrong} for wrong in (*misshapen(array), *misfilled(array)))]:
            try:
                engine = real(head, damaged, *rest)
                for method, arguments in calls.items():
                    engine.run(method, arguments)
            except ValueError:
                refused.add(key)
    assert refused == arrays.keys()


@pytest.mark.parametrize("name", HEADS)
def test_wrong_arguments_are_refused_or_harmless(model, name, monkeypatch):
    engine, calls = calls_of(model, name, monkeypatch)
    assert calls
    for method, arguments in calls.items():
        for place, argument in enumerate(arguments):
            wrongs = [None, -1, 2**31 - 1, "text", [None], [[]], [[None]], [["\ud800"]], {"terms": np.ones(1)}, {1: 2}]
            for key, array in argument.items() if isinstance(argument, dict) else ():
                wrongs += [argument | {key: wrong} for wrong in (*misshapen(array), *misfilled(array), array.T, b"")]
            refused = 0
            for wrong in wrongs:
                try:
                    engine.run(method, (*arguments[:place], wrong, *arguments[place + 1 :]))
                except (ValueError, TypeError):
                    refused += 1
            assert refused or argument is classify  # which isn't called for characters that are known
    with pytest.raises(ValueError, match="no method"):
        engine.run("fly", ())


def test_a_failed_look_up_is_passed_on_and_leaves_no_half_filled_cache(model, monkeypatch):
    runner = remade(model, "ner").predictor("ner").backend
    words = [["Zoë", "left", "Łódź"]]
    with monkeypatch.context() as patch:
        patch.setattr(model.tokenizer, "by_word", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            emissions(runner, words)
        patch.setattr(model.tokenizer, "by_word", lambda _: {"ids": np.zeros(3), "vectors": np.zeros(0)})
        with pytest.raises(ValueError, match="expected 96 bytes"):
            emissions(runner, words)
        patch.setattr(model.tokenizer, "by_word", lambda _: {"ids": np.full(24, 10**6), "vectors": np.zeros(0)})
        with pytest.raises(ValueError, match="outside a table"):
            emissions(runner, words)
    assert np.array_equal(emissions(runner, words), emissions(model.predictor("ner").backend, words))


def test_no_reference_is_kept(model):
    bias = model.predictor("ner").backend.weights["from_word.bias"]
    text = "".join(["Ana left ", "Łódź"])
    gc.collect()
    before = sys.getrefcount(bias), sys.getrefcount(text)
    remade(model, "ner").predictor("ner").backend.tag_texts([text])
    gc.collect()
    assert (sys.getrefcount(bias), sys.getrefcount(text)) == before


@given(st.tuples(st.integers(1, 2), st.integers(1, 3), st.integers(1, 40), st.sampled_from([16, 32, 80])))
def test_the_kernels_for_training_keep_to_their_arrays(shape):
    from toolkit.native import _engine

    directions, steps, rows, width = shape
    floats = {
        "weight": np.ones((directions * 3 * width, width), np.float32),
        "bias": np.ones((directions, 3 * width), np.float32),
    }
    widths = {"projected": 3, "states": 1, "previous": 1, "gates": 4, "d_projected": 3, "d_recurrent": 3}
    for name, size in _engine.scan_kernels():
        arrays = {
            key: np.zeros((directions * steps * rows, own * width * size), np.int8) for key, own in widths.items()
        }
        arrays |= {
            key: np.zeros((directions * rows, width * size), np.int8) for key in ("initial", "d_initial")
        } | floats
        _engine.scan(name, shape, arrays, 3)
        _engine.scan(name, shape, arrays | {"d_states": arrays["states"]}, 3)
        assert arrays["d_projected"].any()
        for wrong in [(directions, steps + 1, rows, width), (directions, steps, 0, width), (3, steps, rows, width - 1)]:
            with pytest.raises(ValueError):
                _engine.scan(name, wrong, arrays, 1)
