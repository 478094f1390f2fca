"""`toolkit.fit` is a guest in its caller's process."""

import random
import signal

import numpy as np
import pandas as pd
import torch
from helpers import fit_tiny, same_weights, sample, sample_file

from toolkit.config import process


def test_fit_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    def state():
        generators = [torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()]
        return [*generators, signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), torch.get_num_threads()]

    monkeypatch.setattr(process, "_is_own_process", False)
    before = state()
    fit_tiny("ner", tmp_path / "m", epochs=np.int64(1), threads=2, trainer={"max_steps": np.int64(2)})
    assert state() == before
    assert not process._is_own_process


def test_data_in_memory_trains_as_its_file_does(tmp_path):
    short = {"trainer": {"max_steps": 3}}
    fit_tiny("ner", tmp_path / "file", train=sample_file("ner", "test"), val=sample_file("ner", "val"), **short)
    fit_tiny("ner", tmp_path / "memory", train=pd.DataFrame(sample("ner")), val=sample("ner", "val"), **short)
    assert same_weights(tmp_path / "file", tmp_path / "memory")
