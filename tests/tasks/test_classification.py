import json
import random
from collections import Counter

import numpy as np
import pytest
import spacy
import torch
import transformers
from helpers import fit_tiny, read_jsonl, sample, sample_file, untrained, word_piece_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import toolkit
from toolkit.config.groups import DataOptions
from toolkit.data.splits import read_splits
from toolkit.io.label_lists import read_labels
from toolkit.nn import Batch
from toolkit.tasks.classification import ClassificationTask
from toolkit.tasks.classification.datamodule import leave_one_out, suits_its_class
from toolkit.tasks.classification.metric import label_scores
from toolkit.tasks.classification.scoring import WINDOW_WORDS, best_threshold, windows

TASK = "classification"
FILLER = ["the", "a", "we", "saw", "it", "was", "very", "then", "some", "today", "here", "and"]
NAMES = "abcd"


def made_up(labels_of_each, key="label"):
    """Each label shows in its text as a word of its own."""
    draw = random.Random(0)
    records = []
    for labels in labels_of_each:
        words = draw.choices(FILLER, k=5) + ([labels] if key == "label" else labels)
        records.append({"text": " ".join(draw.sample(words, len(words))), key: labels})
    return records


def quick(out, **options):
    return fit_tiny(TASK, out, **{"epochs": 8, "training": {"learning_rate": 0.02}} | options)


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    """With every default, so from the English backbone."""
    out = tmp_path_factory.mktemp("router") / "model"
    toolkit.fit(TASK, out=out, epochs=2)
    return out


# The metric and the head, against their definitions.


@given(st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), min_size=1))
def test_scores_of_one_label_are_scikit_learns(pairs):
    ours, theirs = zip(*pairs, strict=True)
    scores = label_scores(*([{"label": label} for label in side] for side in (ours, theirs)))
    assert scores["accuracy"] == pytest.approx(100 * np.mean(np.array(ours) == theirs))
    expected = metrics.f1_score(theirs, ours, labels=sorted({*ours, *theirs}), average="macro")
    assert scores["macro_f1"] == pytest.approx(100 * expected)


@given(st.lists(st.tuples(*[st.sets(st.sampled_from(NAMES))] * 2), max_size=20))
def test_scores_of_several_labels_are_scikit_learns(pairs):
    ours, theirs = zip(*pairs, ({*NAMES}, {"a"}), strict=True)
    scores = label_scores(*([{"labels": sorted(labels)} for labels in side] for side in (ours, theirs)))
    marked = [MultiLabelBinarizer(classes=[*NAMES]).fit_transform(side) for side in (theirs, ours)]
    assert scores["accuracy"] == pytest.approx(100 * metrics.accuracy_score(*marked))
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(100 * metrics.f1_score(*marked, average=average))
    assert scores["recall/b"] == pytest.approx(100 * metrics.recall_score(*marked, average=None, zero_division=0)[1])


@given(st.dictionaries(st.integers(1, 99), st.booleans(), min_size=1))
def test_the_threshold_has_the_best_f1_of_all(judged):
    scores, is_right = np.array([*judged]) / 100, np.array([*judged.values()])

    def f1(threshold):
        return 2 * is_right[scores >= threshold].sum() / ((scores >= threshold).sum() + is_right.sum())

    assert f1(best_threshold(scores, is_right)) == max(map(f1, scores))


def test_the_loss_is_the_cross_entropy_of_scaled_cosines():
    records = made_up("aaab")
    plain = {"scale": 10, "balance": 1, "hide_spelling": 0, "hide_word": 0}
    network, batch = untrained(TASK, records, classifier=plain)
    (head,) = network.heads
    cosines = torch.cosine_similarity(network.backbone(Batch.of(batch)).pooled[:, None], head.classes, dim=2)
    weighted = (10 * cosines).exp() * torch.tensor([0.75, 0.25])
    expected = -(weighted / weighted.sum(1, keepdim=True))[range(4), [0, 0, 0, 1]].log().mean()
    assert head.loss(network.backbone, batch).item() == pytest.approx(expected.item(), rel=1e-4)


@given(st.integers(1, 1000))
def test_windows_hold_every_word_once(length):
    parts = windows(range(length))
    assert [word for part in parts for word in part] == list(range(length))
    assert max(map(len, parts)) <= min(WINDOW_WORDS, min(map(len, parts)) + 1)


# Data of every shape.


def test_held_out_parts_are_stratified_and_leave_each_class_an_example(tmp_path):
    labels = ["common"] * 300 + ["some"] * 80 + ["few"] * 19 + ["single"]
    records = [{"text": f"text {number}", "label": label} for number, label in enumerate(labels)]
    options = DataOptions(train=[str(write_jsonl(tmp_path / "a.jsonl", records))], test_fraction=0.2)
    for seed in range(3):
        (tmp_path / str(seed)).mkdir()
        parts = read_splits(ClassificationTask(), options, seed, tmp_path / str(seed)).parts
        counts = {split: Counter(record["label"] for record in part) for split, part in parts.items()}
        assert counts["test"] == {"common": 60, "some": 16, "few": 4}
        assert counts["train"]["single"] == 1


def test_a_rare_class_and_a_single_example_are_learned(tmp_path):
    records = made_up(["weather"] * 297 + ["refund"] * 3 + ["guitar"])
    model = toolkit.fit(TASK, train=records, epochs=2, out=tmp_path / "m")
    wanted = ["weather", "refund", "guitar"]
    assert [own["label"] for own in model.predict([f"we saw some {word} here" for word in wanted])] == wanted


def test_a_thousand_classes_are_learned(tmp_path):
    vocabulary = json.loads((toolkit.model.folder.SHIPPED / "en/vectors/tokenizer-0.json").read_text("utf-8"))
    words = [word for word in vocabulary["model"]["vocab"] if word.isalpha() and word.islower() and len(word) > 6]
    labels = random.Random(0).sample(words[:8000], 1000)
    records = [{"text": pattern.format(label), "label": label} for label in labels for pattern in ("the {}", "{} now")]
    model = toolkit.fit(TASK, train=records, epochs=1, out=tmp_path / "m")
    assert model.test([{"text": f"about {label}", "label": label} for label in labels])["accuracy"] > 90


def test_several_labels_get_a_threshold_each(tmp_path):
    draw = random.Random(0)
    records = made_up([draw.sample(["red", "green", "blue"], draw.randrange(3)) for _ in range(200)], "labels")
    model = toolkit.fit(TASK, train=records, epochs=3, out=tmp_path / "m")
    both, none = model.predict(["we saw red and blue here today", "it was very then some"])
    assert (sorted(both["labels"]), sorted(both["scores"]), none["labels"]) == (["blue", "red"], ["blue", "red"], [])
    assert len(model.tasks[TASK].state.thresholds) == 3
    assert model.predict(["we saw red and blue here today"], min_score=1.0)[0]["labels"] == []


def test_one_label_in_all_is_refused(tmp_path):
    with pytest.raises(toolkit.UserError, match="needs two"):
        quick(tmp_path / "m", train=made_up("a" * 30))


def test_a_later_run_keeps_the_classes_and_adds_its_own(router, tmp_path):
    added = [{"text": f"Can I get a job at your shop number {n}?", "label": "jobs"} for n in range(8)]
    model = toolkit.fit(TASK, init=router, train=sample(TASK, "train")[::6] + added, epochs=1, out=tmp_path / "m")
    assert [own["label"] for own in model.predict(["Can I have a job?", "Where is my parcel?"])] == ["jobs", "delivery"]


# Predictions.


def test_the_sample_is_learned_on_the_engine_as_in_torch(router):
    ours, theirs = (toolkit.load(router, runtime=runtime).predict(sample(TASK)) for runtime in (None, "torch"))
    assert [own["score"] for own in ours] == pytest.approx([own["score"] for own in theirs], abs=0.05)
    assert label_scores(ours, sample(TASK))["accuracy"] > 80


def test_the_end_of_a_long_text_counts(router):
    start = "Where is my parcel? " * 40
    texts = [start, start + "I was charged twice, and the invoice is wrong. " * 300]
    predicted = toolkit.load(router).predict(texts)
    assert [(own["label"], "truncated" in own) for own in predicted] == [("delivery", False), ("billing", False)]


def test_a_strange_text_scores_low_and_min_score_gives_no_label(router):
    texts = ["Where is my parcel?", "Glaciers carved these valleys in the Pleistocene."]
    near, far = toolkit.load(router).predict(texts, min_score=0.5, n_best=2)
    assert (near["label"], far["label"], far["alternatives"]) == ("delivery", None, [])


def test_the_runners_up_come_in_order(router):
    (found,) = toolkit.load(router).predict(["Where is my parcel?"], n_best=100)
    scores = [found["score"], *(other["score"] for other in found["alternatives"])]
    assert (len(scores), sorted(scores, reverse=True)) == (6, scores)
    assert sum(scores) < 1.001


def test_explain_shades_the_word_that_decided(router):
    page = toolkit.load(router).explain(["So then it was the invoice <b>"]).html
    assert '--c0:1.00">invoice<' in page
    assert "<b>" not in page.partition("<body")[2].replace("<b>billing", "")


def test_wrong_labels_come_first_among_the_errors(router, cli, tmp_path):
    records = sample(TASK, "train")
    assert records[1]["label"] == "delivery"
    records[1]["label"] = "praise"
    tested = cli("test", router, "--test", write_jsonl(tmp_path / "a.jsonl", records), "--errors", tmp_path / "e.jsonl")
    assert "the commonest confusions" in tested.out
    assert records[1]["text"] in (tmp_path / "e.jsonl").read_text("utf-8").splitlines()[0]


def test_spacy_gets_a_score_for_every_label(router):
    nlp = spacy.blank("en")
    nlp.add_pipe("toolkit", config={"model": str(router)})
    cats = nlp("Where is my parcel?").cats
    assert (len(cats), max(cats, key=cats.get)) == (6, "delivery")


def test_compare_takes_a_file_of_predictions(router, cli, tmp_path):
    wrong = write_jsonl(tmp_path / "a.jsonl", [record | {"label": "praise"} for record in sample(TASK)])
    compared = cli("compare", wrong, router, "--test", sample_file(TASK, "test"), "--json")
    accuracy = json.loads(compared.out)[TASK]["accuracy"]
    assert accuracy["a"] == pytest.approx(100 / 6, abs=0.01)
    assert accuracy["interval"][0] > 0


# Few labels, or none.


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "no: a refusal\nyes:\n"),
        ("a.csv", "Our labels,\n,\nDescription,Name\na refusal,no\n,yes\n"),
        ("a.tsv", "no\ta refusal\nyes\t\n"),
        ("a.json", '{"no": "a refusal", "yes": ""}'),
    ],
)
def test_labels_with_descriptions(name, content, file):
    assert read_labels(str(file(name, content)), "utf-8") == {"no": "a refusal", "yes": ""}


def test_names_and_raw_text_alone_train_a_model(cli, file, tmp_path):
    described = "billing: a payment, charge or invoice\ndelivery: shipping of a parcel\naccount: login and password\n"
    kept = [[own for own in sample(TASK, split) if f"{own['label']}:" in described] for split in ("train", "test")]
    raw = file("raw.txt", "\n".join(record["text"] for record in kept[0]))
    flags = ["--labels", file("labels.yaml", described), "--text", raw, "--epochs", 2, "--out", tmp_path / "m"]
    assert cli("fit", "--task", TASK, *flags).status == 0
    assert toolkit.load(tmp_path / "m").test(kept[1])["accuracy"] > 80
    assert "model-labelled" in (tmp_path / "m/README.md").read_text("utf-8")


def test_a_name_without_records_becomes_a_class(tmp_path):
    labels = {"billing": "", "job_application": "I would like to work for you"}
    model = toolkit.fit(TASK, train=sample(TASK, "train"), labels=labels, epochs=1, out=tmp_path / "m")
    assert model.predict(["Where can I apply for a job?"])[0]["label"] == "job_application"


def test_our_own_model_teaches(router, tmp_path):
    raw = write_jsonl(tmp_path / "raw.jsonl", [{"text": record["text"]} for record in sample(TASK, "train")])
    assert toolkit.fit(TASK, text=raw, teacher=router, epochs=2, out=tmp_path / "m").test(sample(TASK))["accuracy"] > 70


def test_a_hub_encoder_is_fine_tuned_and_teaches(cli, tmp_path):
    records = made_up(["red", "blue"] * 150)
    teacher = tmp_path / "teacher"
    transformers.BertTokenizer(vocab=word_piece_rows([own["text"] for own in records], 100)).save_pretrained(teacher)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=100, **shape)).save_pretrained(teacher)
    raw = write_jsonl(tmp_path / "raw.jsonl", [{"text": record["text"]} for record in records[200:]])
    teaching = {"epochs": 12, "learning_rate": 0.01}
    quick(tmp_path / "m", train=records[:200], text=raw, teacher=teacher, teaching=teaching, epochs=2)
    facts = json.loads((tmp_path / "m/config.json").read_text("utf-8"))["run"]["heads"][TASK]["teaching"]
    assert facts["comparison"]["teacher"]["score"] > 90
    assert read_jsonl(cli("predict", tmp_path / "m", "we saw red here").out)[0]["label"] == "red"


@pytest.mark.parametrize("seed", range(5))
def test_leaving_one_out_equals_making_the_means_again(seed):
    torch.manual_seed(seed)
    labels = torch.tensor([0] * 9 + [1] * 5 + [2] * 2 + [3])
    vectors = torch.nn.functional.normalize(torch.randn(4, 6)[labels] + 1.5 * torch.randn(len(labels), 6))
    targets = torch.eye(4)[labels]
    right = 0
    for number in range(len(labels) - 1):  # the last is its class's only one
        others = torch.arange(len(labels)) != number
        means = torch.stack([vectors[others & (labels == label)].mean(0) for label in range(4)])
        right += int(torch.cosine_similarity(means, vectors[number]).argmax() == labels[number])
    assert leave_one_out(vectors, targets) == (right, len(labels) - 1)


def test_a_name_counts_only_if_it_is_near_its_class():
    classes = torch.eye(3)
    assert suits_its_class(classes[[0, 2, 2]], torch.eye(3), classes, torch.eye(3)).tolist() == [True, False, True]


def test_labels_that_mean_nothing_get_modest_scores_from_few_records(tmp_path):
    texts = [record["text"] for record in sample(TASK, "train")]
    random.Random(0).shuffle(texts)
    train = [{"text": text, "label": "xy"[number % 2]} for number, text in enumerate(texts[:24])]
    model = toolkit.fit(TASK, train=train, out=tmp_path / "model")
    assert np.mean([own["score"] for own in model.predict(texts[24:])]) < 0.7
