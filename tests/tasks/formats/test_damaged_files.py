"""A file of each format, damaged at random, gives sound records or a clear error.

`pytest tests/tasks/formats/test_damaged_files.py --hypothesis-profile fuzz` does this a hundred times as long.
"""

import json
import random
import re

import pytest
from helpers import read
from hypothesis import settings
from PIL import Image

from toolkit import UserError

REGION = {"start": 3, "end": 7, "text": "Oslo", "labels": ["LOC"]}
QUESTION = {"question": "Who?", "detected_answers": [{"text": "Bo", "char_spans": [[0, 1]]}]}
SGML = '<{0} setid="t">\n<doc docid="d">\n<seg id="1">A &amp; b</seg>\n<seg id="2">C</seg>\n</doc>\n</{0}>\n'
OPINION = '<Opinion target="A" polarity="x" from="0" to="1"/>'
POINT = {"start": 0, "end": 0, "text": "A"}
WEBANNO = "#FORMAT=WebAnno TSV 3.3\n#T_SP=E|v\n\n#Text=A bc\n1-1\t0-1\tA\tX[1]\n1-2\t2-4\tbc\tX[1]\n1-2.1\t2-3\tb\tY\n"
CUES = "1\n00:00:01,000 --> 00:00:02,000\nA\n\n2\n00:00:03,000 --> 00:00:04,000\n<i>B</i>\n"
ROW = "\t_\tX\t_\t_\t0\tdep\t_\t"

#: For each format, its task and its files. A value that is no text is written as JSON.
FILES = {
    "columns": ("ner", {"a.txt": "# text = A Bo\n1\tA\tB-X\tO\n2\tBo\tI-X\tB-Y\n\n-DOCSTART-\n1\tC\tO\tO\n"}),
    "spaced columns": ("ner", {"a.txt": "B-X en:A\nO en:b\n\nO en:c\n"}),
    "word table": ("ner", {"a.csv": "sentence_id,word,tag\n1,A,B-X\n,b,O\n2,c,O\n"}),
    "span table": ("ner", {"a.csv": "text,start,end,label\nA b,0,1,X\nA b,2,3,Y\nc,,,\n"}),
    "conllu": ("ner", {"a.conllu": f"# text = Ab\n1-2\tAb{ROW}_\n1\tA{ROW}ner=B-X\n2\tb{ROW}ner=O\n"}),
    "brat": ("ner", {"a.ann": "T1\tX 0 1;4 5\tA c\nT2\tY 2 3\tb\nR1\tR Arg1:T1\n", "a.txt": "A b c\n"}),
    "pubtator": ("ner", {"a.txt": "7|t|A b\n7|a|c\n7\t0\t1\tA\tX\tD1\n7\tCID\tD1\tD2\n"}),
    "tag lines": ("ner", {"a.in": "A b\nc d\n", "a.out": "B-X O\nO O\n"}),
    "pairs": ("ner", {"a.json": [["A b", {"entities": [[0, 1, "X"]]}], ["c", {"spans": {"sc": []}}]]}),
    "spacy json": ("ner", {"a.json": {"paragraphs": [{"sentences": [{"tokens": [{"orth": "A", "ner": "U-X"}]}]}]}}),
    "word numbers": ("ner", {"a.json": {"tokens": ["A", "b"], "entities": [{"start": 0, "end": 2, "type": "X"}]}}),
    "cluener": ("ner", {"a.json": {"text": "A b", "label": {"X": {"A": [[0, 0]]}}}}),
    "dataturks": ("ner", {"a.json": {"content": "A b", "annotation": [{"label": ["X"], "points": [POINT]}]}}),
    "gliner": ("ner", {"a.json": {"tokenized_text": ["A", "b"], "ner": [[0, 1, "X"]]}}),
    "webanno": ("ner", {"a.tsv": WEBANNO}),
    "doccano": ("ner", {"a.json": [{"text": "😀\r\nBo left", "label": [[3, 5, "X"]]}]}),
    "label studio": (
        "ner",
        {"a.json": [{"data": {"t": "😀 Oslo"}, "annotations": [{"result": [{"to_name": "t", "value": REGION}]}]}]},
    ),
    "flat label studio": ("ner", {"a.json": [{"annotator": 1, "annotation_id": 1, "t": "in Oslo", "x": [REGION]}]}),
    "triplets": ("sentiment", {"a.txt": "A b####[([0], [1], 'POS')]\nA b####[['A', 'c', 'negative']]\nA####A=T-POS\n"}),
    "tagged triplets": (
        "sentiment",
        {"a.json": {"sentence": "A b", "triples": [{"target_tags": "A\\B b\\O", "sentiment": "positive"}]}},
    ),
    "masked targets": ("sentiment", {"a.txt": "$T$ b\nA\n1\nA $T$\nb\n-1\n"}),
    "aspect columns": ("sentiment", {"a.txt": "A B-ASP Positive\nb O -999\n"}),
    "semeval": (
        "sentiment",
        {"a.xml": f"<sentences><sentence><text>A</text>{OPINION}</sentence></sentences>"},
    ),
    "fasttext": ("classification", {"a.txt": "__label__x A b\n__label__y __label__x c\n"}),
    "leading labels": ("classification", {"a.txt": "1 A b\n0 c d\n1 e\n0 f\n"}),
    "bare table": ("classification", {"a.tsv": "A long b\t0,1\nA long c\t2\nA long d\t2\nA long e\t0,1\n"}),
    "marked columns": ("classification", {"a.csv": "text,x,y\nA b,1,0\nc,0,1\n"}),
    "listed labels": ("classification", {"a.json": [{"text": "A", "labels": ["x"]}, {"text": "b", "cats": {"x": 1}}]}),
    "choices": (
        "classification",
        {"a.json": [{"data": {"text": "A"}, "annotations": [{"result": [{"value": {"choices": ["x"]}}]}]}]},
    ),
    "tmx": (
        "translation",
        {"a.tmx": '<tmx><tu><tuv lang="en"><seg>A<ph>x</ph></seg></tuv><tuv lang="de"><seg>B</seg></tuv></tu></tmx>'},
    ),
    "xliff": ("translation", {"a.xlf": "<xliff><trans-unit><source>A</source><target>B</target></trans-unit></xliff>"}),
    "wmt": (
        "translation",
        {"a.xml": '<dataset><doc><src lang="en"><seg>A</seg></src><ref lang="de"><seg>B</seg></ref></doc></dataset>'},
    ),
    "sgml": ("translation", {"a.en.sgm": SGML.format("srcset"), "a.de.sgm": SGML.format("refset")}),
    "gettext": ("translation", {"a.po": '#, c\nmsgid "A"\nmsgid_plural "B"\nmsgstr[0] "C"\n"\\n"\nmsgstr[1] "D"\n'}),
    "subtitles": ("translation", {"a.en.srt": CUES, "a.de.srt": CUES}),
    "bitext": ("translation", {"a.txt": "A ||| B\nC ||| D\n"}),
    "wrapped pairs": ("translation", {"a.json": {"data": [{"pair": {"en": "A", "de": "B"}}]}}),
    "pandas": ("translation", {"a.json": {"source": {"0": "A"}, "target": {"0": "B"}}}),
    "summaries": ("summarization", {"a.json": {"text": [["A"], {"text": "b"}], "summary1": "C", "summary2": ["D"]}}),
    "mrqa": ("qa", {"a.json": [{"header": {}}, {"context": "Bo é", "qas": [QUESTION]}]}),
    "flickr": ("captioning", {"a.csv": "image_name| comment_number| comment\na.png| 0| A\n"}),
    "karpathy": ("captioning", {"a.json": {"images": [{"filename": "a.png", "sentences": [{"raw": "A"}]}]}}),
}
BITS = [*"\n\r\t \"'#=|;,<>[]{}()-_019\0\ufeff\u0301😀²", "", "\n\n", "O", "B-X", "-1", "9" * 5000, "####", "&#0;"]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    1.5,
    10**30,
    float("nan"),
    float("inf"),
    "",
    "A",
    "O",
    "\ud800",
    "[",
    [],
    {},
    [[]],
    [{}],
]


def damaged_text(text, draw):
    parts = re.findall(r"\w+|.", text, re.DOTALL) or [""]
    place = draw.randrange(len(parts))
    parts[place : place + draw.choice([0, 1, 1, 5])] = draw.choices(draw.choice([BITS, parts]), k=draw.randint(0, 2))
    return "".join(parts)


def damaged(value, draw):
    if isinstance(value, dict | list) and value and draw.random() < 0.85:
        copy = value.copy()
        key = draw.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
        if draw.random() < 0.1:
            del copy[key]
        else:
            copy[key] = damaged(copy[key], draw)
        return copy
    if isinstance(value, str) and draw.random() < 0.5:
        return damaged_text(value, draw)
    return draw.choice([*VALUES, [value], {"text": value}])


def records_of(task, files, folder):
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_bytes(text.encode("utf-8", "surrogatepass"))
    return read(task, *(folder / name for name in files))


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_gives_sound_records_or_a_clear_error(tmp_path, kind):
    task, whole = FILES[kind]
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    assert records_of(task, whole, tmp_path)
    draw = random.Random(0 if settings().derandomize else None)
    for _ in range(settings().max_examples // 2):
        files = dict(whole)
        for name in draw.choices(list(files), k=draw.randint(1, 3)):
            files[name] = (damaged_text if isinstance(files[name], str) else damaged)(files[name], draw)
        try:
            records = records_of(task, files, tmp_path)
        except UserError as error:
            assert tmp_path.name in str(error), files
            continue
        for record in records:
            text = record.get("text") if "spans" in record else record.get("context")
            for span in record.get("spans", record.get("answers", [])):
                assert span["text"] == text[span["start"] : span["end"]] == span["text"].strip() != "", files
