import os

import pytest

from toolkit.distillation.cache import LabelCache
from toolkit.errors import UserError


def test_past_its_limit_the_cache_drops_what_was_used_longest_ago_and_is_not_in_use(tmp_path, monkeypatch, file):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path))
    monkeypatch.setenv("TOOLKIT_CACHE_GB", "0.0000035")
    foreign = file("teachers/notes/mine.txt", "x" * 5000)
    caches = [LabelCache(number) for number in range(5)]
    for age, cache in enumerate(caches):
        cache.add([{"target": "x" * 1000}])
        with cache.lock:
            os.utime(cache.folder, (age, age))
    with caches[1].lock:
        os.utime(caches[1].folder, (1, 1))
        caches[0].tidy()
    assert [cache.folder.exists() for cache in caches] == [True, True, False, False, True]
    assert foreign.exists()


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE_GB", "lots")
    with pytest.raises(UserError, match="TOOLKIT_CACHE_GB"):
        LabelCache(0)
