import pandas as pd
import pytest
from helpers import sample

import toolkit
from toolkit.config.process import thread_limit
from toolkit.model import tables


@pytest.mark.slow
def test_dask_tags_parquet_files_with_two_workers(tagger, tmp_path):
    import dask.dataframe
    from dask.distributed import Client

    texts = [record["text"] for record in sample("ner")]
    table = pd.DataFrame({"id": range(len(texts) + 1), "text": [*texts, ""]})
    (tmp_path / "in").mkdir()
    for number, part in enumerate([table[:0], *(table[:-1][start::8] for start in range(8)), table[-1:]]):
        part.to_parquet(tmp_path / f"in/{number}.parquet", index=False)

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        tag = toolkit.TablePredictor(tagger)
        parts = dask.dataframe.read_parquet(tmp_path / "in")
        parts.map_partitions(tag, meta=tag(parts.head(0))).to_parquet(tmp_path / "out", write_index=False)
        loads = client.run(lambda: __import__("toolkit.model.tables").model.tables._loaded.cache_info()[:2])

    assert sum(hits + misses for hits, misses in loads.values()) >= 10
    assert [misses <= 1 for _, misses in loads.values()] == [True, True]
    found = pd.read_parquet(tmp_path / "out").sort_values(["id", "start"], ignore_index=True)
    expected = toolkit.to_frame(toolkit.load(tagger).predict(table))
    pd.testing.assert_frame_equal(found, expected.astype(found.dtypes))


def test_a_call_keeps_to_its_share_of_the_cores(tagger, monkeypatch):
    limits = []
    monkeypatch.setattr(
        tables._loaded(str(tagger)), "predict", lambda *_: limits.append(thread_limit()) or [{"text": ""}]
    )
    for threads in (1, 5):
        toolkit.TablePredictor(tagger, threads=threads)(pd.DataFrame({"text": ["a"]}))
    assert limits == [1, 5]
