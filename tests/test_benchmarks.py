"""Every benchmark runs, at a tiny size, on the built-in samples under the public sets' names."""

import gzip
import json
import re
import shutil
import sys
from importlib import import_module

import pytest
import transformers
from helpers import ROOT, fit_tiny, sample, tiny, word_piece_rows, write_jsonl

import toolkit
from benchmarks import common
from toolkit.config.settings import merge
from toolkit.model.folder import SHIPPED
from toolkit.native.runner import is_built
from toolkit.text.words import split_words

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not is_built(), reason="needs Linux and the native engine")

# Each benchmark's arguments, the constants that make it small, and a part of what it prints.
RUNS = {
    "accuracy.auto_init": ("--tasks ner --records 20", {}, "ner, f1"),
    "accuracy.calibration": ("conll2003 --seeds 0", {}, "not calibrated"),
    "accuracy.classification": (
        "--out c --sets banking77 --sizes 2 --draws 1 --sides ours TF-IDF",
        {"STRANGERS": {"test": "banking77"}},
        "ROC curve",
    ),
    "accuracy.export_agreement": ("{ner} --records 5", {}, "100.00"),
    "accuracy.faulty_teacher": ("conll2003", {"SENTENCES": 40}, "% of it"),
    "accuracy.joint": ("{ner} {qa}", {}, "% kept"),
    "accuracy.learning_curves": (
        """--out c --sets conll2003 --sizes 20 --draws 1 --rows ["default"] --chart c.svg""",
        {},
        "mean",
    ),
    "accuracy.long_summaries": ("{summarization} --split val", {}, "the longest tenth"),
    "accuracy.new_labels": ("conll2003 --draws 1", {"START": 10, "BATCH": 10}, "suggest --labels"),
    "accuracy.patterns": ("", {"VALUES": 2, "SIDES": ["ours"]}, "false alarms"),
    "accuracy.qa_cloze": ("{data}/raw.txt.gz", {"LABELLED": 20, "PARAGRAPHS": 10}, "with --cloze"),
    "accuracy.qa_documents": ("{qa} --questions 5", {}, "all paragraphs"),
    "accuracy.sentence_vectors": ("{ner}", {"EXAMPLES": 2}, "Spearman"),
    "accuracy.shipped_tagger": ("", {"SETS": ["conll2003"]}, "lower case"),
    "accuracy.suggest_labels": ("conll2003", {"START": 10, "RANDOM": 40, "VALIDATION": 5, "SHARES": [0.9]}, "suggest"),
    "accuracy.teachers": ("few-labels --out t --sets conll2003 --rows {ner}", {"LABELLED": 20}, "teacher's f1"),
    "accuracy.term_lists": ("--seeds 0", {}, "fit --terms"),
    "accuracy.translation_glossary": ("{translation}", {"TERMS": 1}, "made-up targets"),
    "accuracy.translation_names": ("{translation}", {"CASES": 2}, "with it"),
    "accuracy.translation_quality": ("{translation} multi30k", {}, "% that loop"),
    "accuracy.translation_teacher": ("multi30k --teacher {translation}", {"LABELLED": 10, "RAW": 20}, "pairs alone"),
    "accuracy.written_forms": ("{ner}", {}, "full-width letters"),
    "speed.against_release": ("{root} --models {ner} {ner}", {"ROUNDS": 1, "FITS": False}, "this checkout"),
    "speed.classification": ("{ner}", {"PEERS": {}, "ROUNDS": 1}, "texts/s"),
    "speed.engine_rate": ("{ner}", {"ROUNDS": 1}, "multiplications/s"),
    "speed.labelling": ("conll2003 --texts 3", {}, "longest, ms"),
    "speed.ner": ("{ner} --rounds 1 --chart s.svg", {"SPACY_SECONDS": 0, "CORES": [1]}, "× spaCy"),
    "speed.profile": ("{ner}", {}, "% of the time"),
    "speed.qa": ("{qa} --peer {data}/reader", {"CORES": [1]}, "× the peer"),
    "speed.recurrent_layer": ("", {"SHAPES": [(2, 3, 4)], "ROUNDS": 1}, "geometric mean"),
    "speed.scaling": ("{ner}", {"CHARACTERS": 100}, "at 10×"),
    "speed.serve_fairness": ("{ner}", {"WORDS": 200, "USUAL_REQUESTS": 2, "ROUNDS": 1}, "one text"),
    "speed.serve_load": ("{ner} --seconds 0.4", {}, "requests/s"),
    "speed.terms": ("{ner} --terms 500", {"ROUNDS": 1}, "% lost"),
    "speed.translation": ("{translation}", {"PEERS": [], "ROUNDS": 1}, "sentences/s"),
    "speed.whole_command": ("{ner}", {"WORDS": 500, "ROUNDS": 1}, "% of the call"),
}


def with_words(record, document):
    _, starts, ends = split_words(record["text"])
    return record | {"doc_id": document, "words": list(zip(starts, ends, strict=True))}


@pytest.fixture(scope="module")
def places(tmp_path_factory, tagger):
    data = tmp_path_factory.mktemp("public")
    tagged = [with_words(record, number // 5) for number, record in enumerate(sample("ner", "train")[:90])]
    # Names that the translations lack, as the benchmark of names needs.
    text = "Kvanto Zorb paid 1,250 in Blixen."
    spans = [{"start": 0, "end": 11, "label": "PER"}, {"start": 26, "end": 32, "label": "LOC"}]
    tagged.append(with_words({"text": text, "spans": spans}, 99))
    words = {"a": "ein", "dog": "Hund", "cats": "Katzen", "red": "rot"}
    pairs = [{"source": f"{en} {n}.", "target": f"{de} {n}."} for n in range(9) for en, de in words.items()]
    pairs += [{"source": "A man sees two dogs.", "target": "Ein Mann sieht zwei Hunde."}]
    sets = {
        "conll2003": tagged,
        "wnut17": tagged,
        "ncbi-disease": tagged,
        "squad": sample("qa", "train")[:40],
        "multi30k": pairs,
        "samsum": sample("summarization", "train")[:20],
    }
    for name, records in sets.items():
        (data / name).mkdir()
        write_jsonl(data / name / "train.jsonl", records)
        for split in ("val", "test"):
            write_jsonl(data / name / f"{split}.jsonl", records[-30:])

    texts = [record["text"].replace(",", "").replace('"', "") for record in tagged[:12]]
    for name, content in {
        "stsb/dev.csv": "".join(f"{text},{texts[0]},{number}\n" for number, text in enumerate(texts)),
        "banking77/train.csv": "text,category\n" + "".join(f"{text},c{n % 2}\n" for n, text in enumerate(texts)),
    }.items():
        (data / name).parent.mkdir()
        (data / name).write_text(content, "utf-8")
    shutil.copy(data / "banking77/train.csv", data / "banking77/test.csv")
    contexts = dict.fromkeys(record["context"] for record in sample("qa", "test"))
    (data / "raw.txt.gz").write_bytes(gzip.compress("\n".join(contexts).encode()))

    transformers.BertTokenizer(vocab=word_piece_rows(texts, 200)).save_pretrained(data / "reader")
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.BertForQuestionAnswering(transformers.BertConfig(**shape)).save_pretrained(data / "reader")

    models = {"ner": shutil.copytree(tagger, data / "ner")}
    config = json.loads((data / "ner/config.json").read_text("utf-8"))
    config["run"]["heads"]["ner"]["data"] = "conll2003"
    (data / "ner/config.json").write_text(json.dumps(config), "utf-8")
    for task, name in (("qa", "squad"), ("translation", "multi30k"), ("summarization", "samsum")):
        models[task] = data / task
        fit_tiny(task, data / task, data=data / name, trainer={"max_steps": 1})
    return models | {"data": data, "root": ROOT}


@pytest.mark.parametrize("name", RUNS)
def test_a_benchmark_runs(name, places, tmp_path, monkeypatch, capsys):
    if name == "speed.profile" and not shutil.which("perf"):
        pytest.skip("needs perf")
    fit = toolkit.fit

    def one_step(task=None, **options):
        small = {"init": "none", "embeddings": None, "trainer": {"max_steps": 1}}
        return fit(task, **merge(options, tiny(*([task] if task else options["tasks"])), small))

    arguments, constants, printed = RUNS[name]
    benchmark = import_module(f"benchmarks.{name}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLKIT_DATA", str(places["data"]))
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(toolkit, "fit", one_step)
    monkeypatch.setattr(common, "LABELLED", 20)
    monkeypatch.setattr(sys, "argv", [name, *arguments.format(**places).split()])
    for constant, value in constants.items():
        monkeypatch.setattr(benchmark, constant, value)
    benchmark.main()
    assert printed in capsys.readouterr().out


def test_every_benchmark_is_run_here_and_has_its_figure_in_the_docs():
    files = [file for file in ROOT.glob("benchmarks/*/*.py") if "def main" in file.read_text("utf-8")]
    assert {f"{file.parent.name}.{file.stem}" for file in files} == RUNS.keys()
    docs = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert set(re.findall(r"-m benchmarks\.(\w+\.\w+)", docs)) == RUNS.keys()


def test_shipping_a_backbone_keeps_what_it_computes(tmp_path):
    import_module("benchmarks.ship_backbone").ship(toolkit.model.folder.ModelFolder(SHIPPED / "multi"), tmp_path)
    assert (toolkit.load(tmp_path).embed(["Hei"]) == toolkit.load("multi").embed(["Hei"])).all()
