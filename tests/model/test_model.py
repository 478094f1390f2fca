import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from helpers import sample, sample_file

import toolkit
from toolkit.io import rows
from toolkit.model import embedding

TEXTS = ["She flew to Oslo.", "", "Ana left"]


@pytest.fixture(scope="module")
def model(tagger):
    return toolkit.load(tagger)


def test_tables_and_paths_give_the_outputs_of_their_rows(model, file):
    import datasets

    records = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS)]
    expected = model.predict(records)
    frame = pandas.DataFrame(records).replace("", np.nan)
    assert model.predict(frame) == expected
    assert model.predict(frame.rename(columns={"text": "Sentence"})) == expected
    assert model.predict(frame.rename(columns={"text": "note"}), columns={"text": "note"}) == expected
    assert model.predict(datasets.Dataset.from_list(records)) == expected
    assert model.predict(file("a.csv", frame.to_csv(index=False))) == expected
    assert model.predict(frame["text"]) == model.predict(frame["text"].tolist()) == model.predict(TEXTS)
    with pytest.raises(toolkit.UserError, match="Choose one"):
        model.predict(datasets.DatasetDict(test=datasets.Dataset.from_list(records)))


def test_a_string_is_never_opened(model, file, capsys):
    path = file("docs/a.txt", "one\n\ntwo")
    assert model.predict(str(path))[0]["text"] == str(path)
    assert "Path(" in capsys.readouterr().err
    assert [record["text"] for record in model.predict(path.parent, unit="paragraph")] == ["one", "two"]


def test_test_takes_records_tables_and_paths(model):
    gold = sample("ner")
    path = sample_file("ner", "test")
    expected = model.tasks["ner"].score(model.predict(gold), gold)
    for data in (gold, iter(gold), pandas.DataFrame(gold), path, str(path), [path], path.parent):
        assert model.test(data) == expected


@pytest.mark.parametrize("method", ["predict", "test", "explain", "embed"])
@pytest.mark.parametrize("data", [None, 5, [None, 5j], [[1]], [{"note": "a"}], [{"text": ["a"]}], b"Oslo"])
def test_a_wrong_argument_is_a_user_error(model, method, data):
    with pytest.raises(toolkit.UserError):
        getattr(model, method)(data)


@pytest.mark.parametrize("gold", [[], [{"text": "a"}], [{"text": "a", "spans": [{"start": 0}]}], ["Ana left Oslo"]])
def test_wrong_gold_is_a_user_error(model, gold):
    with pytest.raises(toolkit.UserError):
        model.test(gold)


def test_an_iterator_gives_a_list(model, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_RECORDS", 3)
    outputs = model.predict(iter(TEXTS * 9))
    assert (type(outputs), outputs) == (list, model.predict(TEXTS * 9))


def test_memory_does_not_grow_with_an_iterators_length(model, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_RECORDS", 50)
    peaks = []
    for number in (500, 5000):
        tracemalloc.start()
        records = ({"text": "", "id": f"{index:0500}"} for index in range(number))
        assert sum(1 for _ in model.iter_predict(records)) == number
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_an_endless_iterator_is_read_as_needed(model, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_RECORDS", 3)
    assert list(itertools.islice(model.iter_predict(itertools.cycle(TEXTS)), 3)) == model.predict(TEXTS)


def test_to_frame_has_a_row_for_each_span_or_input(model):
    outputs = model.predict(TEXTS)
    frame = toolkit.to_frame(outputs)
    assert len(frame) == sum(max(len(record["spans"]), 1) for record in outputs)
    assert list(frame) == ["text", "start", "end", "label", "span", "score"]
    assert all(row.text[row.start : row.end] == row.span for row in frame.dropna().itertuples())


def test_min_score_leaves_out_spans_and_answers(model, joint):
    texts = [record["text"] for record in sample("ner")]
    spans = [span for record in model.predict(texts) for span in record["spans"]]
    least = np.float64(sorted(span["score"] for span in spans)[len(spans) // 2])
    kept = [span for record in model.predict(texts, min_score=least) for span in record["spans"]]
    assert spans != kept == [span for span in spans if span["score"] >= least]
    several = toolkit.load(joint)
    (answered,) = several.predict(sample("qa")[0], "qa", n_best=2, min_score=1)
    assert (answered["answers"], answered["alternatives"], 0 <= answered["score"] <= 1) == ([], [], True)
    for task, value in (("translation", 2), ("ner", 80), ("ner", "high"), ("ner", float("nan"))):
        with pytest.raises(toolkit.UserError, match="--min-score"):
            several.predict("Oslo", task, min_score=value)


def test_embed_gives_the_backbones_pooled_vectors(tagger, monkeypatch, tmp_path):
    model = toolkit.load(tagger, runtime="torch")
    backbone = toolkit.Backbone.from_pretrained(tagger)
    with torch.no_grad():
        expected = backbone(backbone.tokenize([TEXTS[0], TEXTS[2], "She flew to", "Oslo."])).pooled.numpy()
    vectors = model.embed(pandas.Series(TEXTS))
    assert (vectors.dtype, model.embed([]).shape) == (np.float32, (0, backbone.width))
    np.testing.assert_allclose(vectors, [expected[0], 0 * expected[0], expected[1]], atol=1e-5)
    monkeypatch.setattr(embedding, "WINDOW_WORDS", 3)
    backbone.save_pretrained(Path(tmp_path, "bare"))
    windowed = toolkit.load(tmp_path / "bare").embed(TEXTS[0])
    np.testing.assert_allclose(windowed, [0.6 * expected[2] + 0.4 * expected[3]], atol=1e-5)


def test_a_chunk_ends_with_its_document_but_not_past_twice_its_size(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_RECORDS", 2)
    records = [{"doc_id": number} for number in (0, 0, 0, 1, 1, 1, 1, 1)] + [{}] * 3
    assert [len(chunk) for chunk in rows.chunks(records)] == [3, 4, 2, 2]
