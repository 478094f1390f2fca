"""`toolkit.fit` is a guest in its caller's process."""

import random
import signal

import numpy as np
import pandas as pd
import torch
from helpers import fit_tiny, same_weights, sample, sample_file

from toolkit.config import process
from toolkit.config.process import torch_threads
from toolkit.training.callbacks import cores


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


def test_training_leaves_busy_cores_alone_and_takes_them_back(monkeypatch):
    now = {"seconds": 0.0, "others": 0.0}
    monkeypatch.setattr(cores, "monotonic", lambda: now["seconds"])
    monkeypatch.setattr(cores, "core_seconds_of_others", lambda: (4, now["others"]))
    with torch_threads(4):
        callback = cores.UseFreeCores()
        callback.on_train_start()
        used = []
        for load in (0.1, 0.7, 2.0, 9.0, 0.0, 1.0):
            now["seconds"] += 2
            now["others"] += 2 * load
            callback.on_train_batch_end(None)
            used.append(torch.get_num_threads())
        callback.on_train_end()
        assert [*used, torch.get_num_threads()] == [4, 3, 2, 1, 4, 3, 4]
