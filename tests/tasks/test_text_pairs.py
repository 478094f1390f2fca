import gzip

import numpy as np
import pytest
import sacrebleu
from helpers import read, sample, untrained
from rouge_score.rouge_scorer import RougeScorer

import toolkit
from toolkit.config.groups import BackboneSettings, ReadOptions
from toolkit.decoding.beam import agreements
from toolkit.io.records import read_records
from toolkit.io.sources import Source
from toolkit.registry import task_class
from toolkit.tasks._generation.task import Output, word_attention
from toolkit.tasks.summarization.long_texts import in_parts, most_like
from toolkit.tasks.summarization.metric import lead_sentences, rouge_scores
from toolkit.tasks.translation.metric import signatures, translation_scores
from toolkit.tasks.translation.names import code_switched, find_translations, with_made_up_name
from toolkit.text.tokenizer import Tokenizer, units
from toolkit.text.vocabulary import count_words
from toolkit.text.words import gaps_and_words

PAIR = [{"source": "one", "target": "eins"}]


def test_aligned_files(file):
    english, german = file("a.en.gz", gzip.compress(b"one\n")), file("a.de", "eins\r\n\r\n")
    assert read("translation", english, german) == PAIR
    assert read("translation", german, english, columns={"source": "en", "target": "de"}) == PAIR
    assert read("translation", file("a.tgt", "eins"), file("a.src", "one")) == PAIR
    assert read("translation", english, german, file("b.de", "ein"))[0]["target"] == ["eins", "ein"]
    with pytest.raises(toolkit.UserError, match=r"a\.en.* 1 lines.*c\.de has 2"):
        read("translation", english, file("c.de", "eins\nzwei\n"))
    with pytest.raises(toolkit.UserError, match="--columns"):
        list(read_records(task_class("translation")(), Source([german, english], ordered=False), ReadOptions()))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"translation": {"en": "one", "de": "eins"}}\n{"translation": {"de": "eins", "en": "one"}}'),
        ("a.csv", "Pairs,\nEnglish,German\none,eins\none,eins\n"),
        ("a.txt", "one\teins\none\teins\n"),
    ],
)
def test_tables_without_the_usual_names(file, name, content):
    assert read("translation", file(name, content)) == PAIR * 2


def test_bleu_and_chrf_equal_sacrebleu():
    outputs, references = (
        ["Der Hund schläft im Haus.", "Es regnet."],
        [["Der Hund schläft im Garten.", "Ein Hund ruht."], ["Es regnet sehr."]],
    )
    streams = [[own[0] for own in references], [references[0][1], None]]
    scores = translation_scores(outputs, references)
    assert scores["bleu"] == sacrebleu.corpus_bleu(outputs, streams).score > 0
    assert scores["chrf"] == sacrebleu.corpus_chrf(outputs, streams).score
    assert "nrefs:var" in signatures(references)[0]
    chinese = sacrebleu.corpus_bleu(["我今天很高兴。"], [["我今天很高兴啊。"]], tokenize="zh").score
    assert translation_scores(["我今天很高兴。"], [["我今天很高兴啊。"]])["bleu"] == chinese > 0


def test_english_rouge_equals_the_librarys_default():
    records, scorer = sample("summarization"), RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    scores = rouge_scores([r["source"] for r in records], [[r["target"]] for r in records])
    for name in scorer.rouge_types:
        assert scores[name] == pytest.approx(
            100 * np.mean([scorer.score(r["target"], r["source"])[name].fmeasure for r in records])
        )


def test_rouge_in_other_scripts_and_by_sentence():
    assert rouge_scores(["我很高兴"], [["我很难过"]])["rouge1"] == 50
    assert rouge_scores(["кот спит"], [["Кот ест"]])["rouge1"] == 50
    assert rouge_scores(["Bär"], [["Bör"]])["rouge1"] == 0
    swapped = rouge_scores(["Dogs bark. Cats nap."], [["Cats nap. Dogs bark."]])
    assert (swapped["rougeL"], swapped["rougeLsum"]) == (50, 100)
    assert rouge_scores(["dogs bark. cats nap."], [["cats nap. dogs bark."]])["rougeLsum"] == 100
    ours, theirs = "dogs bark at night\ncats nap all day", "cats nap all day\ndogs bark"
    expected = RougeScorer(["rougeLsum"], use_stemmer=True).score(theirs, ours)["rougeLsum"].fmeasure
    assert rouge_scores([ours], [[theirs]])["rougeLsum"] == pytest.approx(100 * expected)


def test_a_paragraph_is_translated_by_sentence_and_keeps_its_lines(joint):
    model = toolkit.load(joint)
    first, second, both = (
        r["target"]
        for r in model.predict(
            ["The dog sleeps.", "We eat.", "The dog sleeps. We eat.\r\n\r\nWe eat.\n"], "translation"
        )
    )
    assert both == f"{first} {second}\r\n\r\n{second}\n"


def test_made_up_names_replace_a_word_and_its_translation():
    examples = [{side: units(record[side]) for side in record} for record in sample("translation", "train")]
    translations = find_translations(examples)
    assert translations["dog"] == "Hund"
    changed = with_made_up_name(
        {"source": ["I", "see", "dog"], "target": ["Hund", "da"]}, {"dog": "Hund"}, np.random.default_rng(0)
    )
    assert changed["source"][2:] == changed["target"][:-1] != ["Hund"]
    pair = {"source": ["I", "see", "dog"], "target": ["Hund", "da"]}
    assert code_switched(pair, {"dog": "Hund"}, np.random.default_rng(0)) == pair | {"source": ["I", "see", "Hund"]}


def test_all_of_a_long_text_is_read_and_no_part_is_too_long():
    model = untrained("summarization", sample("summarization")[:2], decoder={"max_source": 60})[0].model()
    task = model.tasks["summarization"]
    text = "\n".join(f"Ana: note {number} is here." for number in range(30)) + "\n" + "word " * 200
    sentences = task._sentences(text, model.tokenizer)
    parts = in_parts(sentences, 60)
    assert [unit for part in parts for unit in part if unit.strip()] == gaps_and_words(text)[1::2]
    assert max(len(model.tokenizer.encode_units(part)) for part in parts) <= 60
    chosen = most_like(sentences, ["Notes 3 and 28."], 60)
    assert [unit for unit in chosen if unit.isdigit()][-1] == "28"
    assert "3" in chosen
    # Where little has to go, the start stays, whatever the drafts say.
    barely_long = sum(sentence.pieces for sentence in sentences[:7]) - 2
    assert [unit for unit in most_like(sentences[:7], ["6"], barely_long) if unit.isdigit()] == [*"012345"]
    assert len(model.tokenizer.encode_units(chosen)) <= 60
    assert "truncated" not in model.predict([text], beam=1)[0]


def test_consensus_gives_the_output_most_like_the_others(joint):
    model = toolkit.load(joint)
    sources = [record["source"] for record in sample("summarization")[:8]]
    plain = model.predict(sources, task="summarization", n_best=60)
    agreed = model.predict(sources, task="summarization", n_best=60, consensus=True)
    assert [one["target"] for one in agreed] != [one["target"] for one in plain]
    for prediction in agreed:
        texts = [prediction["target"], *(other["target"] for other in prediction["alternatives"])]
        assert agreements(texts)[0] >= 0.95 * max(agreements(texts))  # the search found a few more than it gave


def test_summaries_are_scored_beside_lead_3(cli, joint):
    assert "lead-3" in cli("test", joint, "--task", "summarization", "--beam", 1).out


def test_impossible_combinations_are_refused_by_name(cli, tmp_path):
    refused = cli(
        "fit", "--task", "translation", "--decoder.attention", "none", "--decoder.copy", "--out", tmp_path / "a"
    )
    assert refused.status == 2
    assert "--decoder.copy" in refused.err


def test_the_lead_is_three_sentences_or_three_turns():
    assert lead_sentences("One. Two.\nThree: so. Four.") == "One.\nTwo.\nThree: so."
    assert lead_sentences("Ana: Hi. Late?\r\nBo: Yes.\r\nAna: Oh.\r\nBo: Bye.") == "Ana: Hi. Late?\nBo: Yes.\nAna: Oh."


def test_a_copied_full_stop_does_not_mark_its_word_as_copied():
    tokenizer = Tokenizer.train(count_words(["Ana Strand beach."] * 3), BackboneSettings(vocabulary=400, piece_count=2))
    source, pieces = tokenizer.encode("Ana beach."), tokenizer.encode("Ana Strand.")
    traces = {"attention": np.eye(3), "copying": np.diag([1.0, 0, 1])}
    assert word_attention(Output("Ana Strand.", 1, pieces, traces), source, tokenizer)["copied"] == [True, False]
