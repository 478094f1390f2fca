import json
from collections import Counter

import numpy as np
import pytest
from helpers import fit_tiny, same_weights, sample, sample_file

from toolkit.errors import UserError
from toolkit.tasks.qa.cloze import AnswerPrior, ClozeWriter, answered

TRAIN = sample("qa", "train")
CONTEXTS = list(dict.fromkeys(record["context"] for record in TRAIN))


def made_up_word(random):
    return "".join(random.choice(list("bcdfghklmnprst"), 7))


def deed(random):
    """A sentence with a name and a year, among words that never recur."""
    name = made_up_word(random).capitalize()
    year = str(random.integers(1000, 2000))
    what = " ".join(made_up_word(random) for _ in range(4))
    return f"It is said that {name} made the {what} in {year} for the town.", name, year, what


def labelled_deeds(random):
    for _ in range(400):
        context, name, year, what = deed(random)
        for question, answer in ((f"Who made the {what}?", name), (f"When was the {what} made?", year)):
            start = context.index(answer)
            yield {"context": context, "question": question, "answers": [{"start": start, "end": start + len(answer)}]}


def test_answers_and_question_words_follow_the_labelled_ones():
    random = np.random.default_rng(0)
    writer = ClozeWriter(labelled_deeds(random), None, 0)
    deeds = [deed(random) for _ in range(100)]
    openings = {"name": Counter(), "year": Counter()}
    kinds = {own: kind for _, name, year, _ in deeds for kind, own in (("name", name), ("year", year))}
    for _, record in writer.records(context for context, *_ in deeds):
        if kind := kinds.get(record["answers"][0]["text"]):
            openings[kind][record["question"].split()[0]] += 1
    assert openings["name"]["Who"] > 0.9 * openings["name"].total() > 40
    assert openings["year"]["When"] > 0.9 * openings["year"].total() > 40


def test_a_question_is_worded_from_another_sentence_that_has_its_answer():
    writer = ClozeWriter(labelled_deeds(np.random.default_rng(0)), None, 0)
    first = "It is said that Marlow made the granite harbour lighthouse in 1750 for the town."
    second = "Sailors praised Marlow, whose granite lighthouse rescued countless fishermen."
    (question,) = (
        record["question"]
        for _, record in writer.records([first, second])
        if record["context"] == first and record["answers"][0]["text"] == "Marlow"
    )
    assert {"Sailors", "praised", "rescued", "countless", "fishermen"} & set(question.split())
    assert "harbour" not in question


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_is_at_its_offsets_and_not_in_its_question(seed):
    paragraphs = [context.replace(" ", "\n", 1) + " Zoe\u0308 sold 😀 mugs there too." for context in CONTEXTS]
    records = [record for _, record in ClozeWriter(TRAIN, None, seed).records([*paragraphs, "", "***", "Short."])]
    assert len(records) > len(CONTEXTS)
    for record in records:
        (answer,) = record["answers"]
        assert record["context"][answer["start"] : answer["end"]] == answer["text"] == answer["text"].strip()
        assert any(record["context"] in paragraph for paragraph in paragraphs)
    given_away = [one for one in records if one["answers"][0]["text"] in one["question"].split()]
    assert len(given_away) < 0.01 * len(records)


def test_the_scores_of_spans_are_the_sums_that_they_stand_for():
    labelled = list(answered(TRAIN))
    prior = AnswerPrior(labelled)
    words = labelled[0].context[:20]
    classes = prior._classes(words)[1:]  # the edge is then both at -1 and after the last word
    for (first, extra), score in np.ndenumerate(prior.scores(words)):
        last = first + extra
        if last >= len(words):
            assert score == -np.inf
            continue
        edges = prior._start[classes[first - 1], classes[first]] + prior._end[classes[last], classes[last + 1]]
        inside = sum(prior._inside[classes[place]] for place in range(first + 1, last))
        assert score == pytest.approx(edges + inside + prior._length[extra])


def test_fit_trains_on_made_up_questions_and_never_on_a_test_context(file, tmp_path):
    text = file("notes.txt", "\n\n".join([*CONTEXTS[:20], sample("qa")[0]["context"]]))
    splits = {split: sample_file("qa", split) for split in ("train", "val", "test")}
    for name in ("first", "again"):
        fit_tiny("qa", tmp_path / name, cloze=text, **splits)
    facts = json.loads((tmp_path / "first" / "config.json").read_text("utf-8"))["run"]["heads"]["qa"]
    assert facts["records"] == len(TRAIN)
    assert facts["teaching"]["records"] >= 20
    assert facts["teaching"]["left_out"] == {"also in the validation or test split": 1}
    assert same_weights(tmp_path / "first", tmp_path / "again")


@pytest.mark.parametrize(
    ("task", "content", "options", "message"),
    [
        ("ner", CONTEXTS[0], {}, "it is for qa"),
        ("qa", "apples\n\npears", {}, "found nothing in it"),
        ("qa", CONTEXTS[0], {"teacher": "some/model"}, "can't be joined"),
    ],
    ids=["another task", "no sentences", "with a teacher"],
)
def test_what_cannot_work_is_refused(task, content, options, message, file, tmp_path):
    with pytest.raises(UserError, match=message):
        fit_tiny(task, tmp_path / "m", cloze=file("notes.txt", content), **options)


def test_questions_that_share_no_opening_are_refused():
    with pytest.raises(UserError, match="begin alike"):
        ClozeWriter(TRAIN[:1], None, 0)
