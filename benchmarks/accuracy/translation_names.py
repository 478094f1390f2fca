"""How often names and numbers come through a translation unchanged, with and without the rule on whole copies.

The names and numbers are those of CoNLL-2003 that Multi30k's train split doesn't hold. They are put into Multi30k's own
sentences at random, and are also left in their own news sentences. Choose settings with --split val.
"""

import argparse
import random
import re
from statistics import fmean

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.rows import Record

CASES = 300
PERSON = re.compile(r"\b[Aa] (?:young )?(?:man|woman|boy|girl|person)\b")
NUMBER = re.compile(r"\b(?:[Tt]wo|[Tt]hree|[Ff]our|[Ff]ive|[Ss]everal|[Mm]any)\b")
FULL_STOP = re.compile(r"(?=\.$)")

# A sentence, and what should come through.
Case = tuple[str, str]


def new_names(news: list[Record], label: str, known: set[str]) -> list[Case]:
    found = [(record["text"], span["text"]) for record in news for span in record["spans"] if span["label"] == label]
    return [(text, name) for text, name in found if name.istitle() and known.isdisjoint(name.lower().split())]


def put_into(sentences: list[str], slot: re.Pattern[str], words: list[str], before: str = "") -> list[Case]:
    chosen = random.sample(sorted(set(words)), min(CASES, len(set(words))))
    hosts = random.choices([sentence for sentence in sentences if slot.search(sentence)], k=len(chosen))
    return [(slot.sub(before + word, host, count=1), word) for host, word in zip(hosts, chosen, strict=True)]


def cases_by_kind(split: str) -> dict[str, list[Case]]:
    random.seed(0)
    train = records_of("translation", "multi30k", "train")
    known = {word for record in train for word in re.findall(r"\w+", f"{record['source']} {record['target']}".lower())}
    sentences = [record["source"] for record in records_of("translation", "multi30k", split)]
    news = records_of("ner", "conll2003", split)
    people = new_names(news, "PER", known)
    places = new_names(news, "LOC", known)
    numbers = [word for record in news for word in record["text"].split() if re.fullmatch(r"[1-9][\d,.]+\d", word)]
    short_news = [(text, name) for text, name in people if len(text.split()) <= 20 and text.endswith(".")]
    return {
        "people": put_into(sentences, PERSON, [name for _, name in people]),
        "places": put_into(sentences, FULL_STOP, [name for _, name in places], " in "),
        "numbers": put_into(sentences, NUMBER, [number for number in numbers if number not in known]),
        "people, in news": random.sample(short_news, min(CASES, len(short_news))),
    }


def comes_through(word: str, translation: str) -> bool:
    """A number may take German's separators."""
    pattern = re.sub("[,.]", "[,. ]?", word) if word[0].isdigit() else re.escape(word)
    return re.search(rf"(?<!\w){pattern}(?!\w)", translation) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on multi30k")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)

    rows = []
    for kind, cases in cases_by_kind(arguments.split).items():
        row = [f"% unchanged: {kind}", len(cases)]
        for rule in (False, True):
            pairs = zip(cases, model.predict([sentence for sentence, _ in cases], whole_copies=rule), strict=True)
            row.append(100 * fmean(comes_through(word, found["target"]) for (_, word), found in pairs))
        rows.append(row)
    gold = records_of("translation", "multi30k", arguments.split)
    rows.append(["BLEU", len(gold), *(model.test(gold, whole_copies=rule)["bleu"] for rule in (False, True))])
    print(table([["", "sentences", "without the rule", "with it"], *rows]))


if __name__ == "__main__":
    main()
