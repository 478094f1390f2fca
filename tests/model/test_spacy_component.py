import shutil
import tomllib
from importlib.metadata import EntryPoint
from types import SimpleNamespace

import pytest
from helpers import ROOT

import toolkit

spacy = pytest.importorskip("spacy")
TEXTS = ["She flew to Oslo.", "", "They drove to Oslo+Bergen with Ana."]


@pytest.fixture(autouse=True)
def entry_point():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
    EntryPoint("toolkit", declared["spacy_factories"]["toolkit"], "spacy_factories").load()


def pipeline(folder, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("toolkit", config={"model": str(folder), **config})
    return nlp


def places(spans):
    return [(span.start_char, span.end_char, span.label_) for span in spans]


def test_entities_are_the_models_spans_in_one_batch_and_after_saving(tagger, tmp_path, monkeypatch):
    outputs = toolkit.load(tagger).predict(TEXTS)
    expected = [[(span["start"], span["end"], span["label"]) for span in record["spans"]] for record in outputs]
    nlp = pipeline(shutil.copytree(tagger, tmp_path / "model"))
    model = nlp.get_pipe("toolkit").loaded
    calls = []
    monkeypatch.setattr(model, "predict", lambda texts, _: calls.append(texts) or outputs)
    assert [places(doc.ents) for doc in nlp.pipe(TEXTS)] == expected
    assert calls == [TEXTS]
    nlp.to_disk(tmp_path / "saved")
    content = nlp.to_bytes()
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "saved")
    loaded.to_disk(tmp_path / "saved")
    for again in (loaded, pipeline("gone").from_bytes(content)):
        assert [places(again(text).ents) for text in TEXTS] == expected


def finding(nlp, *spans):
    found = [{"start": start, "end": end, "label": label, "score": 0.5} for start, end, label in spans]
    nlp.get_pipe("toolkit").loaded = SimpleNamespace(
        tasks={None: None}, head=lambda name: name, predict=lambda texts, _: [{"spans": found}]
    )
    return nlp.get_pipe("toolkit")


@pytest.mark.parametrize("parse", [{}, {"heads": [1, 1, 3, 3], "deps": ["nsubj", "ROOT", "nsubj", "ROOT"]}])
def test_a_span_inside_a_token_splits_it_and_earlier_annotations_stay(parse):
    nlp = pipeline("unused")
    given = {"tags": ["N", "V", "P", "V"], "sent_starts": [True, False, True, False]} | parse
    doc = spacy.tokens.Doc(nlp.vocab, ["OsloxBergen", "won", "Ana", "left"], **given)
    doc.ents = [spacy.tokens.Span(doc, 2, 3, "PER")]
    doc.spans["earlier"] = [doc[:1], doc[2:]]
    spans = [(0, 11, "ORG"), (0, 4, "LOC"), (5, 11, "LOC")]
    doc = finding(nlp, *spans)(doc)
    assert (places(doc.spans["toolkit"]), places(doc.ents)) == (spans, [(0, 11, "ORG"), (16, 19, "PER")])
    assert [span.text for span in doc.spans["earlier"]] == ["OsloxBergen", "Ana left"]
    assert [sentence.text for sentence in doc.sents] == ["OsloxBergen won", "Ana left"]
    assert [token.tag_ for token in doc] == list("NNNVPV")
    assert doc[0].head.text == ("won" if parse else "Oslo")


def test_tokens_may_be_left_whole():
    nlp = pipeline("unused", split_tokens=False)
    doc = finding(nlp, (0, 4, "LOC"), (5, 11, "LOC"))(nlp.make_doc("OsloxBergen"))
    assert (len(doc), places(doc.spans["toolkit"])) == (1, [(0, 11, "LOC")] * 2)


def test_another_tasks_output_is_an_extension(joint):
    doc = pipeline(joint, task="translation", options={"beam": 1})("We eat.")
    assert [doc._.toolkit["toolkit"]] == toolkit.load(joint).predict("We eat.", "translation", beam=1)
