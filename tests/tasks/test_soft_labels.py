"""A teacher's probabilities, against sums over every path."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from helpers import sample

from toolkit.config.groups import BackboneSettings
from toolkit.decoding.viterbi import forward_backward, viterbi
from toolkit.distillation.labeller import SOFT_LABELS
from toolkit.io.rows import Report
from toolkit.nn import CRF
from toolkit.tasks._tagging.distillation import TaggerDistillation, TagSet, inner_parts
from toolkit.tasks._tagging.examples import swap_spans
from toolkit.tasks._tagging.schemes import allowed_transitions, spans_from_ids, spans_from_tags, tag_count, tag_ids
from toolkit.tasks._tagging.soft_labels import soft_targets, span_probabilities
from toolkit.tasks.ner import NerTask
from toolkit.tasks.qa import QaTask
from toolkit.tasks.qa.distillation import QaDistillation, decided
from toolkit.tasks.qa.task import answer_probabilities
from toolkit.text.padding import length_mask
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words
from toolkit.text.words import Splitter, split_words

LABELS = 2
TAGS = tag_count(LABELS)
ALLOWED = allowed_transitions(LABELS)


def path_probabilities(emissions, transitions):
    paths = [path for path in product(range(TAGS), repeat=len(emissions)) if ALLOWED[(-1, *path), (*path, -1)].all()]
    scores = [emissions[range(len(path)), path].sum() + transitions[(-1, *path), (*path, -1)].sum() for path in paths]
    return dict(zip(paths, np.exp(scores) / np.exp(scores).sum(), strict=True))


def spans_of(path):
    _, *columns = spans_from_ids(np.array([path]))
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.train(count_words(record["text"] for record in sample("ner")), BackboneSettings(vocabulary=300))


@pytest.mark.parametrize("least", [1e-12, 0.05])
def test_span_probabilities_and_marginals_are_those_of_all_paths(least):
    random = np.random.default_rng(0)
    lengths = np.array([4, 1, 3])
    emissions = random.normal(size=(3, 4, TAGS))
    transitions = np.where(ALLOWED, random.normal(size=ALLOWED.shape), -np.inf)
    wanted = Counter()
    for row, length in enumerate(lengths):
        for path, probability in path_probabilities(emissions[row, :length], transitions).items():
            wanted.update({(row, *span): probability for span in spans_of(path)})
    lattice = forward_backward(emissions, transitions, lengths)
    found = {span[:4]: span[4] for span in span_probabilities(lattice, transitions, least)}
    assert found == pytest.approx({span: own for span, own in wanted.items() if own >= least})

    if least < 1e-6:
        examples = [{"words": [""] * length, "candidates": []} for length in lengths]
        for (row, first, last, label), probability in found.items():
            examples[row]["candidates"].append([first, last + 1, label, probability])
        targets = soft_targets(examples, LABELS, length_mask(lengths))
        marginals = (lattice.forward * lattice.backward).transpose(2, 0, 1)
        assert targets["marginals"] == pytest.approx(marginals, abs=1e-5)
        assert targets["moves"].sum(1)[:, :-1] == pytest.approx(marginals.sum(1), abs=1e-5)
        assert targets["moves"].sum(2)[:, :-1] == pytest.approx(marginals.sum(1), abs=1e-5)
        assert not targets["moves"][:, ~ALLOWED].any()


def test_the_soft_loss_is_the_expected_hard_one():
    torch.manual_seed(0)
    crf = CRF(torch.from_numpy(ALLOWED))
    torch.nn.init.normal_(crf.scores)
    emissions = torch.randn(1, 6, TAGS)
    mask = torch.tensor([[True] * 5 + [False]])
    readings = {((0, 3, 0), (4, 5, 1)): 0.5, ((1, 3, 1), (4, 5, 1)): 0.3, ((4, 5, 1),): 0.2}
    expected = sum(own * crf(emissions, torch.tensor([tag_ids(spans, 6)]), mask) for spans, own in readings.items())
    example = {"words": [""] * 5, "candidates": [[0, 3, 0, 0.5], [1, 3, 1, 0.3], [4, 5, 1, 1.0]]}
    targets = {name: torch.from_numpy(own) for name, own in soft_targets([example], LABELS, mask.numpy()).items()}
    soft = crf.cross_entropy(emissions, targets["marginals"], targets["moves"], mask)
    assert soft.item() == pytest.approx(expected.item(), abs=1e-4)
    gradients = (torch.autograd.grad(loss.sum(), crf.scores)[0] for loss in (soft, expected))
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize(
    "tags", ["O B-A I-A B-A B-B O", "I-A I-A B-A I-B O I-B", "S-A B-A E-A O B-B I-B E-B", "A A O B A", "U-A B-B L-B O"]
)
def test_a_sure_hub_model_is_read_as_its_tags_say_in_any_scheme(tags):
    tags = tags.replace("-A", "-PER").replace("-B", "-LOC").split()
    tags = [{"A": "PER", "B": "LOC"}.get(tag, tag) for tag in tags]
    names = sorted(set(tags))
    tag_set = TagSet(names, join_bare=True)
    probabilities = np.eye(len(names))[[[names.index(tag) for tag in tags]]]
    path = viterbi(tag_set.emissions(probabilities), np.where(ALLOWED, 0, -np.inf), np.array([len(tags)]))[0]
    found = [(first, last + 1, tag_set.labels[label]) for first, last, label in spans_of(path)]
    assert found == spans_from_tags(tags, join_bare=True)


def test_a_stop_may_go_on_with_a_name_but_opens_none():
    tag_set = TagSet(["O", "B-PER", "I-PER"], join_bare=True)
    assert tag_set.without_opening(np.array([[0.1, 0.7, 0.2]])) == pytest.approx(np.array([[0.8, 0, 0.2]]))


def test_a_ready_teacher_is_asked_about_words_as_corpora_have_them():
    text = "J. O'Neil's U.S.-led AT&T Inc. met Kim In-so in Oslo. BRCA1, 北京 (F16)."
    words = split_words(text, Splitter())
    inner = inner_parts(words, ".&'-")
    cuts = [*(start for index, start in enumerate(words.starts) if index not in inner), len(text)]
    found = " ".join(text[start:end].strip() for start, end in pairwise(cuts))
    assert found == "J. O'Neil 's U.S. - led AT&T Inc. met Kim In-so in Oslo . BRCA1 , 北 京 ( F16 ) ."


def test_candidates_land_on_their_words_in_every_window_and_stay_there(tokenizer):
    text = "We met Ana Lee in Oslo today. " * 40
    places = range(0, len(text), 30)
    candidates = [own for at in places for own in ([at + 7, at + 14, "PER", 0.6], [at + 11, at + 14, "PER", 0.4])]
    spans = [{"start": at + 7, "end": at + 14, "label": "PER", "text": "Ana Lee"} for at in places]
    distillation = TaggerDistillation(NerTask(state={"labels": ["LOC", "PER"]}))
    record = {"text": text, "spans": spans, SOFT_LABELS: candidates}
    examples = [example for example, _ in distillation.task.examples(record, tokenizer, Report())]
    swapped = swap_spans([*examples, {"words": ["Bo"], "spans": [[0, 1, 1]]}], 1.0, np.random.default_rng(0))
    found = Counter(
        (*example["words"][first:stop], label, probability)
        for example in swapped[:-1]
        for first, stop, label, probability in example["candidates"]
    )
    assert len(examples) > 2
    assert found == {("Ana", "Lee", 1, 0.6): 40, ("Lee", 1, 0.4): 40}


def test_an_ensemble_averages_each_label_over_those_who_know_it():
    pseudo_labels = [
        {"spans": [], "candidates": [[0, 7, "PER", 0.9], [11, 15, "LOC", 0.6]]},
        {"spans": [], "candidates": [[0, 7, "PER", 0.1], [4, 7, "PER", 0.9]]},
    ]
    pseudo_label = TaggerDistillation(NerTask()).combined(
        {"text": "Ana Lee in Oslo"}, pseudo_labels, [{"PER", "LOC"}, {"PER"}]
    )
    assert pseudo_label["candidates"] == [[0, 7, "PER", 0.5], [4, 7, "PER", 0.45], [11, 15, "LOC", 0.6]]
    assert [span["text"] for span in pseudo_label["spans"]] == ["Ana Lee", "Oslo"]


def test_a_readers_candidates_land_on_their_words_in_a_later_window(tokenizer):
    context = "Nothing here at all. " * 10 + "Tea comes from south China."
    china = context.index("China")
    given = {"context": context, "question": "Where is tea from?"}
    distillation = QaDistillation(QaTask({"reader": {"window": 16}}))
    pseudo_label = decided(context, {(china - 6, china + 5): 0.3, (china, china + 5): 0.5})
    examples = [
        example
        for example, _ in distillation.task.examples(*distillation.records(given, pseudo_label), tokenizer, Report())
    ]
    targets = answer_probabilities(examples, 16)
    words = ["no answer", *examples[0]["words"]]
    starts, ends = ({words[at]: own[at] for at in np.flatnonzero(own)} for own in targets[0])
    assert starts == pytest.approx({"no answer": 0.2, "south": 0.3, "China": 0.5})
    assert ends == pytest.approx({"no answer": 0.2, "China": 0.8})
    assert targets[-1, :, 0].tolist() == [1, 1]

    unsure = decided(context, {(china, china + 5): 1e-9})
    assert not unsure["answers"]
    assert distillation.conformed(given, unsure, {"always_answers": True})["answers"][0]["text"] == "China"
