"""Trains the shipped tagger `en-ner`, on sentences of raw-en that a Hub model labels.

python -m benchmarks.teach_tagger runs/en-ner
python -m benchmarks.ship_backbone runs/en-ner en-ner
"""

import argparse
import gzip
import json
import os
import re
from itertools import islice
from pathlib import Path
from random import Random

import toolkit
from benchmarks.common import WORK
from toolkit.config.process import tune_process
from toolkit.config.settings import merge

_NAME = r"\w,? [A-Z][a-z]"
_NEWS = r"\b(?:said|told|minister|president|spokesman|police|government|shares|company|Inc|Corp|bank|percent)\b"
_SPORT = r"\b(?:beat|defeated|scored|goals?|match|league|League|Cup|coach|innings|semi-?finals?|striker)\b.*\d"
# The files, what a sentence must hold, and how many are taken. Chat and reviews mostly show what is no name.
PARTS = (
    ("wikipedia-*", rf"{_NAME}.*{_NAME}", 9000),
    ("wikipedia-*", rf"(?=.*{_NAME}).*{_SPORT}", 5000),
    ("wikipedia-*", rf"(?=.*{_NAME}).*{_NEWS}", 4000),
    ("oanc-slate*", rf"(?=.*{_NAME}).*{_NEWS}", 5000),
    ("oanc-slate*", _NAME, 3000),
    ("oanc-travel*", _NAME, 1000),
    ("reddit-*", _NAME, 2500),
    ("reddit-*", "", 2500),
    ("restaurant-*", "", 500),
)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)]{3}[.!?]) +(?=[A-Z])")
_LONGEST = 220
# raw-en is all running text, so lines without grammar are made from it.
_TERSE_LINES = 12_000
_PHRASE = re.compile(r"\b[A-Z][a-z][\w-]*(?: [A-Z][\w-]+)*")
_CELLS = ("{}", "{} {}", "{} {}", "{} {} {} {}", "{} -", "{} ,", "{} :", "( {} )", "{} {}-{}", "{1}. {0}")
_CAPITALS_SHARE = 0.25
OPTIONS = {
    "teacher": "dslim/bert-base-NER",
    "label_map": "MISC=O",
    "init": "en",
    "epochs": 4,
    "val_fraction": 0.02,
    "tagger": {"recase": 0.35, "swap_spans": 0.15, "miss_cost": 0.5},
    "training": {"backbone_rate": 0.3},
    "backbone": {"dropout": 0.1},
}


def sentences(folder: Path) -> list[str]:
    chosen: list[str] = []
    for files, pattern, number in PARTS:
        lines = [
            line
            for file in sorted(folder.glob(files))
            for line in gzip.decompress(file.read_bytes()).decode().splitlines()
        ]
        Random(len(chosen)).shuffle(lines)
        split = (sentence.strip() for line in lines for sentence in _SENTENCE_END.split(line))
        chosen += islice(filter(re.compile(pattern).search, (own for own in split if len(own) <= _LONGEST)), number)
    return chosen


def terse(sentence: str, random: Random) -> str:
    """A few of its capitalized phrases, with numbers and signs between them, as in a table or a list."""
    phrases = _PHRASE.findall(sentence.partition(" ")[2])
    first = random.randrange(max(len(phrases) - 1, 1))
    cells = [
        random.choice(_CELLS).format(phrase, *(random.randrange(10 ** random.randint(1, 2)) for _ in range(3)))
        for phrase in phrases[first : first + random.randint(1, 3)]
    ]
    line = " ".join(cells).rstrip(" ,:-")
    return line.upper() if random.random() < _CAPITALS_SHARE else line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out")
    parser.add_argument("--options", type=json.loads, default={}, help="more options of `fit`, as JSON")
    arguments = parser.parse_args()
    tune_process()
    WORK.mkdir(parents=True, exist_ok=True)
    text = WORK / "sentences-of-raw-en.txt"
    lines = sentences(Path(os.environ["TOOLKIT_DATA"], "raw-en"))
    random = Random(0)
    lines += [terse(sentence, random) for sentence in random.sample(lines, _TERSE_LINES)]
    text.write_text("\n".join(lines), "utf-8")
    toolkit.fit("ner", text=text, out=arguments.out, **merge(OPTIONS, arguments.options))
