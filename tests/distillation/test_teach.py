import json

import pytest
import transformers
from helpers import as_flags, fit_tiny, same_weights, sample, sample_file, tiny, write_jsonl

import toolkit
from toolkit.distillation import teachers
from toolkit.distillation.budget import Stage
from toolkit.errors import UserError
from toolkit.tasks._tagging.distillation import OwnTagger
from toolkit.training import fit

TRAIN = sample("ner", "train")
TEST = sample_file("ner", "test")
LABELS = sorted({span["label"] for record in TRAIN for span in record["spans"]})
QUICK = {"training": {"learning_rate": 0.02}, "tagger": {"adversarial": 0.0, "hide_spelling": 0.1}}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def raw(file):
    return file("raw.txt", "\n".join(record["text"] for record in TRAIN[40:]))


@pytest.fixture
def little(file):
    return file("little.txt", "\n".join(record["text"] for record in TRAIN[40:100]))


@pytest.fixture
def gold(tmp_path):
    return write_jsonl(tmp_path / "gold.jsonl", TRAIN[:40])


@pytest.fixture
def asked(monkeypatch):
    """The texts that a tagger of ours is asked to label."""
    texts = []
    pseudo_labels = OwnTagger.label

    def noting(self, inputs):
        texts.extend(record["text"] for record in inputs)
        return pseudo_labels(self, inputs)

    monkeypatch.setattr(OwnTagger, "label", noting)
    return texts


def facts(folder, head="ner"):
    return json.loads((folder / "config.json").read_text("utf-8"))["run"]["heads"][head]


def test_a_student_with_no_labels_learns_what_its_teacher_knows(tagger, raw, tmp_path, cli):
    out = tmp_path / "m"
    flags = as_flags(tiny("ner", epochs=5, **QUICK))
    result = cli("fit", "--task", "ner", "--teacher", tagger, "--text", raw, "--test", TEST, "--out", out, *flags)
    teachers = toolkit.load(tagger).test(TEST)["f1"]
    students = toolkit.load(out).test(TEST)["f1"]
    assert students > 0.7 * teachers > 20

    rows = [line.split() for line in result.out.splitlines()[-2:]]
    assert [row[:-1] for row in rows] == [["teacher:", "model", f"{teachers:.2f}"], ["student", f"{students:.2f}"]]
    card = (out / "README.md").read_text("utf-8")
    assert "taught by model" in card
    assert "model-labelled" in card
    assert "trained on" not in card


def test_a_term_list_labels_the_text(file, raw, tmp_path, cli):
    terms = {span["text"]: span["label"] for record in TRAIN for span in record["spans"]}
    listed = file("terms.tsv", "".join(f"{term}\t{label}\n" for term, label in terms.items()))
    flags = as_flags(tiny("ner", epochs=3, **QUICK))
    result = cli("fit", "--task", "ner", "--terms", listed, "--text", raw, "--out", tmp_path / "m", *flags)
    assert "agreement with a term list" in result.out
    assert toolkit.load(tmp_path / "m").test(TRAIN[:40])["f1"] > 60


def test_what_is_scored_or_labelled_is_left_out_and_counted(tagger, gold, file, tmp_path, asked):
    scored = [record["text"] for record in sample("ner", "test")]
    fresh = [record["text"] for record in TRAIN[40:60]]
    leaks = [scored[0], scored[1].upper(), f"{fresh[0]} {max(scored, key=len)}", sample("ner", "val")[0]["text"]]
    text = file("raw.txt", "\n".join([*fresh, *leaks, fresh[1], " ", TRAIN[0]["text"]]))
    fit_tiny("ner", tmp_path / "m", train=gold, val=sample_file("ner", "val"), test=TEST, text=text, teacher=tagger)
    assert sorted(asked) == sorted(fresh)
    left_out = {"also in the validation or test split": 4, "repeated": 1, "empty": 1, "labelled already": 1}
    assert facts(tmp_path / "m")["teaching"]["left_out"] == left_out
    assert facts(tmp_path / "m")["records"] == 40


def test_gold_labels_outweigh_the_teachers(tagger, tmp_path):
    swapped = dict(zip(LABELS, LABELS[1:] + LABELS[:1], strict=True))
    records = [
        one | {"spans": [span | {"label": swapped[span["label"]]} for span in one["spans"]]} for one in TRAIN[:60]
    ]
    gold = write_jsonl(tmp_path / "gold.jsonl", records)
    model = fit_tiny("ner", tmp_path / "m", train=gold, teacher=tagger, epochs=7, **QUICK)
    assert model.test(records)["f1"] > 1.5 * model.test(TRAIN[:60])["f1"] > 0


def test_a_stopped_pass_is_resumed_and_a_finished_one_reused(tagger, little, tmp_path, monkeypatch, asked):
    monkeypatch.setattr(OwnTagger, "chunk_characters", 500)
    options = {"text": little, "teacher": tagger, **QUICK}
    with monkeypatch.context() as patch:
        patch.setattr(Stage, "advance", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            fit_tiny("ner", tmp_path / "stopped", **options)
    assert 0 < len(asked) < 60
    with next(tmp_path.glob("cache/teachers/*/labels.jsonl")).open("ab") as file:
        file.write(b'{"spans":[{"start":0}')  # as a kill leaves it

    toolkit.fit(out=tmp_path / "stopped", resume=True)
    assert len(asked) == len(set(asked)) == 60
    fit_tiny("ner", tmp_path / "again", **options)
    assert len(asked) == 60
    assert same_weights(tmp_path / "stopped", tmp_path / "again")

    little.write_text(little.read_text("utf-8") + "\nOne more from Oslo.", "utf-8")
    with pytest.raises(UserError, match="unlabelled data of ner"):
        toolkit.fit(out=tmp_path / "again", resume=True, epochs=2)


def test_a_teacher_is_scored_once_on_the_same_records_in_another_file(tagger, little, tmp_path, monkeypatch):
    scorings = []
    score_teacher = teachers._scored
    monkeypatch.setattr(teachers, "_scored", lambda *given: scorings.append(given) or score_teacher(*given))
    for name in ("here", "there"):
        test = write_jsonl(tmp_path / f"{name}.jsonl", sample("ner", "test"))
        fit_tiny("ner", tmp_path / name, text=little, teacher=tagger, test=test)
    assert len(scorings) == 1


def test_minutes_cover_the_teachers_pass(tagger, little, tmp_path, monkeypatch, asked):
    """Each text takes the teacher a second, on a clock of the test's own."""
    monkeypatch.setattr(OwnTagger, "chunk_characters", 1)
    for module in ("distillation.budget", "distillation.teachers", "training.fit"):
        monkeypatch.setattr(f"toolkit.{module}.monotonic", lambda: float(len(asked)))
    left = []
    label = fit._label
    monkeypatch.setattr(fit, "_label", lambda *given: left.append(label(*given)) or left[-1])
    options = {"text": little, "teacher": tagger, "trainer": {"max_steps": 2}, "epochs": None, "minutes": 1}
    fit_tiny("ner", tmp_path / "m", **options)
    assert len(asked) == 39
    assert left[0][1] == pytest.approx(0.97 * 60 - 39)
    toolkit.fit(out=tmp_path / "m", resume=True, minutes=2, trainer={"max_steps": 3})
    assert len(asked) == 39
    assert left[1][1] == pytest.approx(0.97 * 120 - 39)


def test_self_training_leaves_no_model_behind(gold, little, tmp_path):
    fit_tiny("ner", tmp_path / "m", train=gold, text=little, teaching={"epochs": 2, "members": 2}, **QUICK)
    taught = facts(tmp_path / "m")["teaching"]
    assert (taught["teacher"], taught["records"], taught["gold_weight"]) == ("self-training (2 models)", 60, 2)
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


def test_an_encoder_is_fine_tuned_on_the_labels(bert, gold, little, tmp_path):
    fit_tiny("ner", tmp_path / "m", train=gold, text=little, teacher=bert("BertModel"), teaching={"epochs": 1}, **QUICK)
    assert facts(tmp_path / "m")["teaching"]["teacher"] == "tiny-teacher (fine-tuned)"
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


def test_label_names_that_differ_need_a_map(bert, gold, little, tmp_path):
    tags = ["O", "B-someone", "I-someone", "B-thing", "I-thing"]
    teacher = bert("BertForTokenClassification", id2label=dict(enumerate(tags)))
    with pytest.raises(UserError, match=r"Only it has someone, thing.*--label-map someone="):
        fit_tiny("ner", tmp_path / "m", train=gold, text=little, teacher=teacher)
    model = fit_tiny("ner", tmp_path / "m", text=little, teacher=teacher, label_map="someone=PER,thing=O", **QUICK)
    assert model.tasks["ner"].state.labels == ["PER"]


@pytest.mark.parametrize("task", ["sentiment", "qa", "translation", "summarization", "captioning"])
def test_every_task_learns_from_an_ensemble_of_ours(task, joint, tmp_path):
    records = sample(task, "val")[:3]
    other = f"{joint}/."
    text = write_jsonl(tmp_path / "raw.jsonl", sample(task, "train")[:4])
    gold = write_jsonl(tmp_path / "gold.jsonl", records)
    options = {"train": gold, "val": gold, "text": text, "teacher": [joint, other], "trainer": {"max_steps": 2}}
    fit_tiny(task, tmp_path / "m", **options)
    assert facts(tmp_path / "m", task)["teaching"]["records"] == 4


def test_a_hub_reader_and_a_hub_writer_teach(bert, hub, word_pieces, tmp_path):
    text = write_jsonl(tmp_path / "questions.jsonl", sample("qa", "train")[::20])
    test = write_jsonl(tmp_path / "test.jsonl", [record for record in sample("qa") if record["answers"]][:5])
    model = fit_tiny("qa", tmp_path / "qa", text=text, test=test, teacher=bert("BertForQuestionAnswering"))
    assert model.tasks["qa"].state.threshold is None  # no labelled question lacks an answer

    prompts = {"translation_en_to_de": {"prefix": "to German: ", "max_length": 6, "min_length": 4}}
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    config = transformers.T5Config(vocab_size=len(word_pieces), task_specific_params=prompts, **sizes)
    t5 = transformers.T5ForConditionalGeneration(config)
    t5.generation_config.suppress_tokens = word_pieces.all_special_ids
    options = {"text": write_jsonl(tmp_path / "raw.jsonl", sample("translation")[:20]), "teacher": hub(t5)}
    with pytest.raises(UserError, match=r'--teaching.prompt one of: "to German: "'):
        fit_tiny("translation", tmp_path / "mt", **options)
    fit_tiny("translation", tmp_path / "mt", teaching={"prompt": "to German: "}, **options)
    assert facts(tmp_path / "mt", "translation")["teaching"]["records"] == 18


def test_mistakes_are_named_and_leave_nothing(tagger, bert, gold, little, file, tmp_path, cli):
    encoder = bert("BertModel")
    mistakes = {
        ("ner", "--text", little): "Nothing can label --text",
        ("ner", "--text", little, "--teacher", encoder): "there are no labels",
        ("summarization", "--text", little, "--teacher", encoder): "can't be fine-tuned for summarization",
        ("qa", "--text", little, "--teacher", tagger): "has only ner",
        ("ner", "--text", little, "--teacher", little): "is a file",
        ("ner", "--text", little, "--teacher", tagger, "--label-map", "NOPE=O"): "no such label",
        ("ner", "--text", little, "--teacher", tagger, "--label-map", "PER"): "Write it as PER=person",
        ("ner", "--train", gold, "--label-map", "PER=O"): "Add --teacher",
        ("ner", "--train", gold, "--teaching.epochs", 2): "needs --text or --teacher",
        ("ner", "--train", gold, "--text", tmp_path / "missing.txt"): "missing.txt",
        ("ner", "--train", gold, "--text", file("empty.txt", "\n")): "holds no input",
        ("ner", "--test", TEST, "--text", TEST, "--teacher", tagger): "80 also in the validation or test split",
        ("ner,qa", "--text", little): "can't tell which",
    }
    for words, message in mistakes.items():
        result = cli("fit", "--out", tmp_path / "m", "--task", *words)
        assert (result.status, message in result.err) == (2, True), result.err
        assert not (tmp_path / "m").exists()


def test_with_little_time_one_model_teaches_and_the_student_starts_from_it(tagger, tmp_path):
    labelled = [record | {"spans": [span | {"label": "NEW"} for span in record["spans"]]} for record in sample("ner")]
    raw = [{"text": record["text"]} for record in sample("ner", "train")[:20]]
    options = {"training": {"learning_rate": 0.02}, "teaching": {"epochs": 20}, "trainer": {"max_steps": 1}}
    model = toolkit.fit("ner", init=tagger, train=labelled, text=raw, minutes=5, out=tmp_path / "m", **options)
    assert "taught by self-training, " in (tmp_path / "m/README.md").read_text("utf-8")
    assert model.test(labelled)["f1"] > 60
