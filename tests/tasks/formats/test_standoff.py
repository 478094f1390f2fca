"""Tagged text whose spans are given by offsets."""

import json
import sys

import pytest
from helpers import read

from toolkit import UserError

TEXT = "Mira left Oslo"
MIRA = [[("Mira", "PER"), ("Oslo", "LOC")]]
TRIPLES = [[0, 4, "PER"], [10, 14, "LOC"]]
OBJECTS = [dict(zip(("start", "end", "label"), triple, strict=True)) for triple in TRIPLES]
TAGS = ["U-PER", "O", "U-LOC"]


def found(records):
    return [[(span["text"], span["label"]) for span in record["spans"]] for record in records]


@pytest.mark.parametrize(
    "content",
    [
        [[TEXT, {"entities": TRIPLES}]],
        [[TEXT, {"spans": {"sc": TRIPLES}}]],
        {"classes": ["PER", "LOC"], "annotations": [[TEXT, {"entities": TRIPLES}], None]},
        {"text": TEXT, "ents": OBJECTS, "tokens": [{"id": 0, "start": 0, "end": 4}]},
        [
            {
                "paragraphs": [
                    {
                        "sentences": [
                            {"tokens": [{"orth": w, "ner": t} for w, t in zip(TEXT.split(), TAGS, strict=True)]}
                        ]
                    }
                ]
            }
        ],
        {"text": TEXT, "label": {"PER": {"Mira": [[0, 3]]}, "LOC": {"Oslo": [[10, 13]]}}},
        {
            "text": TEXT,
            "entities": [{"start_idx": a, "end_idx": b - 1, "type": c, "entity": TEXT[a:b]} for a, b, c in TRIPLES],
        },
        {
            "tokens": TEXT.split(),
            "entities": [{"start": 0, "end": 1, "type": "PER"}, {"start": 2, "end": 3, "type": "LOC"}],
        },
        {"tokens": TEXT.split(), "entities": OBJECTS},
        {"text": TEXT, "labels": " ".join(TAGS)},
        {"tokens": ["\tMira", "left", "Oslo\u00a0"], "tags": TAGS},
        {"tokens": TEXT, "tags": TAGS},
        {"sentence": TEXT.split(), "ner": ["PER-B", "O", "LOC-B"]},
        {"tokens": "['Mira' 'left'\n 'Oslo']", "ner_tags": "['B-PER' 'O' 'B-LOC']"},
        {"text": TEXT, "entities": "[(0, 4, 'PER'), (10, 14, 'LOC')]"},
        {"text": TEXT, "tokens": TEXT.split(), "entities": OBJECTS},
        {"text": TEXT, "entities": [{"span": [a, b], "type": c} for a, b, c in TRIPLES]},
        {"data": TEXT, "label": TRIPLES},
        {"text": TEXT, "annotations": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in TRIPLES]},
        {"text": TEXT, "entities": [{"BeginOffset": a, "EndOffset": b, "Type": c} for a, b, c in TRIPLES]},
        {"text": TEXT, "entities": [{"offset": a, "length": b - a, "category": c} for a, b, c in TRIPLES]},
        {"text": TEXT, "spans": {"start": [0, 10], "end": [4, 14], "label": ["PER", "LOC"]}},
        {"tokenized_text": TEXT.split(), "ner": [[0, 0, "PER"], [2, 2, "LOC"]]},
        [
            {
                "content": TEXT,
                "annotation": [{"label": [c], "points": [{"start": a, "end": b - 1}]} for a, b, c in TRIPLES],
            },
            {"content": "Not looked at", "annotation": None},
        ],
        {"examples": [{"text": TEXT, "entities": OBJECTS}]},
    ],
)
def test_shapes_of_json(file, content):
    assert found(read("ner", file("a.json", json.dumps(content)))) == MIRA


def test_numbers_of_words_are_not_taken_for_characters(file):
    record = {"text": TEXT, "tokens": TEXT.split(), "entities": [{"start": 0, "end": 2, "type": "X"}]}
    assert found(read("ner", file("a.json", json.dumps(record)))) == [[("Mira left", "X")]]
    with pytest.raises(UserError, match="include their end"):
        read("ner", file("a.json", json.dumps({"tokens": TEXT.split(), "ner": [[0, 1, "X"]]})))


def test_a_table_with_a_row_for_each_span(file):
    content = f"id,Sentence,Aspect Term,polarity,from,to\n1,{TEXT},Mira,PER,0,4\n1,{TEXT},Oslo,LOC,10,14\n2,Rain,,,,\n"
    assert found(read("sentiment", file("a.csv", content))) == [*MIRA, []]


def test_brat(file, capsys):
    text = file("docs/a.txt", "left and right lung\r\nof Mira\r\nHolm")
    spans = file(
        "docs/a.ann",
        "T1\tOrgan 0 4;15 19\tleft lung\nT2\tPER 24 28;30 34\tMira Holm\nT3\tOrgan 9 19\tright lung\n"
        "A1\tNegated T1\n#1\tAnnotatorNotes T1\tsure?\n*\tEquiv T1 T3\nE1\tSee:T1\n",
    )
    expected = [[("left and right lung", "Organ"), ("right lung", "Organ"), ("Mira\r\nHolm", "PER")]]
    for paths in ([spans], [text], [text, spans], [spans, text], [text.parent]):
        assert found(read("ner", *paths)) == expected
        assert "discontinuous" in capsys.readouterr().err
    file("b.txt", "Mira\nHolm")
    assert found(read("ner", file("b.ann", "T1\tPER 0 9\tMira\nHolm\n"))) == [[("Mira\nHolm", "PER")]]
    file("b.txt", "\ufeffMira left")
    assert found(read("ner", file("b.ann", "T1\tPER 1 5\tMira\n"))) == [[("Mira", "PER")]]
    assert found(read("ner", file("b.ann", ""))) == [[]]
    with pytest.raises(UserError, match=r"b\.ann, line 1: expected T1"):
        read("ner", file("b.ann", "T1\tPER one 5\tMira\n"))
    with pytest.raises(UserError, match=r"Put c\.txt beside it"):
        read("ner", file("c.ann", "T1\tPER 0 4\tMira\n"))


def test_convert_does_not_write_over_brats_text(file, cli):
    text = file("a.txt", TEXT)
    assert cli("convert", "--task", "ner", file("a.ann", "T1\tPER 0 4\tMira\n"), "--output", text).status == 2
    assert text.read_text() == TEXT


def test_pubtator(file):
    content = (
        '\n7|t|Gout.\n7|a|A " bad " cold.\n7\t0\t4\tGout\tDisease\tD1\n7\t8\t20\t  bad   cold\tDisease\tD2\t\n'
        "7\tCID\tD1\tD2\n\n8|t|Rain.\n8|a|\n"
    )
    records = read("ner", file("a.txt", content))
    assert found(records) == [[("Gout", "Disease"), ('" bad " cold', "Disease")], []]
    assert [record["doc_id"] for record in records] == ["7", "8"]
    with pytest.raises(UserError, match="line 2: expected"):
        read("ner", file("a.txt", "7|t|Gout.\n7\t0\tGout\n"))


def test_spacys_doc_bin(tmp_path, file, monkeypatch, capsys):
    tokens = pytest.importorskip("spacy.tokens")
    from spacy.vocab import Vocab

    tagged = tokens.Doc(Vocab(), TEXT.split(), [True, True, False], ents=["B-PER", "O", "O"])
    tagged.spans["sc"] = [tokens.Span(tagged, 2, 3, "LOC")]
    tokens.DocBin(docs=[tagged, tokens.Doc(Vocab(), ["Later"])]).to_disk(tmp_path / "a.spacy")
    assert found(read("ner", tmp_path / "a.spacy")) == MIRA
    assert "not annotated" in capsys.readouterr().err
    with pytest.raises(UserError, match="not a readable"):
        read("ner", file("b.spacy", "no"))
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    with pytest.raises(UserError, match="pip install spacy"):
        read("ner", tmp_path / "a.spacy")


@pytest.mark.parametrize(
    ("spans", "columns"),
    [
        ([{"kind": c, "a": a, "b": b} for a, b, c in TRIPLES], "start=a,end=b,label=kind"),
        ([{"kind": c, "at": [a, b], "label": "X"} for a, b, c in TRIPLES], "start=at.1,end=at.2,label=kind"),
        ([{"type": c, "pos": a, "len": b - a} for a, b, c in TRIPLES], "start=pos,end=len"),
        ([{"kind": c, "start": a, "end": b} for a, b, c in TRIPLES], "label=kind"),
        ([[c, a, b, 0.5] for a, b, c in TRIPLES], "start=2,end=3,label=1"),
    ],
)
@pytest.mark.parametrize("key", ["marks", "entities", "label"])
def test_columns_name_a_spans_keys(file, spans, columns, key):
    named = dict(pair.split("=") for pair in columns.split(",")) | ({"spans": key} if key == "marks" else {})
    path = file("a.json", json.dumps([{"body": TEXT, key: spans}]))
    assert found(read("ner", path, columns=named | {"text": "body"})) == MIRA


def test_columns_name_the_parts_of_a_span_in_a_table(file):
    rows = f"{TEXT},0,4,PER\n{TEXT},10,14,LOC\n"
    named = {"start": "a", "end": "b", "label": "kind"}
    assert found(read("ner", file("a.csv", "text,a,b,kind\n" + rows), columns=named)) == MIRA
    numbered = {"text": "1", "start": "2", "end": "3", "label": "4"}
    assert found(read("ner", file("a.csv", rows), columns=numbered)) == MIRA


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "no text or tokens among body, marks. .*--columns text=NAME, or"),
        ({"text": "bdy"}, "no 'bdy', which --columns gives as text. Did you mean body"),
        ({"text": "body"}, "no spans or tags among text, marks. .*--columns spans=NAME, or"),
        ({"text": "body", "spans": "marks"}, "no start and no end and no label.*start=KEY,end=KEY,label=KEY"),
        ({"text": "body", "spans": "marks", "start": "a", "end": "c"}, "no 'c', which --columns names"),
    ],
)
def test_each_refusal_names_what_is_still_missing(file, columns, message):
    path = file("a.json", json.dumps({"body": TEXT, "marks": [{"a": 0, "b": 4, "kind": "PER"}]}))
    with pytest.raises(UserError, match=message):
        read("ner", path, columns=columns)


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=org.example.POS|PosValue
#T_SP=org.example.NamedEntity|identifier|value
#T_RL=org.example.Link|kind|BT_org.example.NamedEntity


#Text=Rain.
1-1\t0-4\tRain\tNN\t_\t_\t_\t_\t
1-2\t4-5\t.\t_\t_\t_\t_\t_\t

#Sentence.id=b
#Text=Bank of
#Text=Oslo, 😀Bo_s
2-1\t6-10\tBank\t_\t*[1]\tAN\\_ORG[1]\t_\t_\t
2-2\t11-13\tof\t_\t*[1]\tAN\\_ORG[1]\t_\t_\t
2-3\t14-18\tOslo\t_\t*[1]|*[2]\tAN\\_ORG[1]|LOC[2]\tin\t2-1[1_2]\t
2-4\t18-19\t,\t_\t_\t_\t_\t_\t
2-5\t20-26\t😀Bo\\_s\t_\t_\t_\t_\t_\t
2-5.1\t22-24\tBo\t_\t*\tPER\t_\t_\t
"""


def test_webanno(file):
    records = read("ner", file("a.tsv", WEBANNO))
    assert [record["text"] for record in records] == ["Rain.", "Bank of\nOslo, 😀Bo_s"]
    assert found(records) == [[], [("Bank of\nOslo", "AN_ORG"), ("Oslo", "LOC"), ("Bo", "PER")]]
    assert found(read("ner", file("a.tsv", WEBANNO), columns={"tag": "pos"})) == [[("Rain", "NN")], []]
    own = file("b.tsv", WEBANNO.replace("NamedEntity", "Mine"))
    with pytest.raises(UserError, match=r"--columns tag=Mine\.value"):
        read("ner", own)
    assert found(read("ner", own, columns={"tag": "Mine.value"})) == found(records)


def test_semevals_categories_are_not_taken_for_sentences_without_targets(file):
    opinion = '<Opinions><Opinion category="FOOD" polarity="positive"{}/></Opinions>'
    xml = f"<Reviews><sentence><text>Tasty.</text>{opinion}</sentence></Reviews>"
    with pytest.raises(UserError, match="marks no target"):
        read("sentiment", file("a.xml", xml.format("")))
    assert found(read("sentiment", file("a.xml", xml.format(' target="NULL"')))) == [[]]


def labelled(to_name, start, text, label):
    value = {"start": start, "end": start + len(text), "text": text, "labels": [label]}
    return {"type": "labels", "to_name": to_name, "value": value}


def test_label_studios_regions_go_to_the_text_that_they_name(file):
    data = {"title": "Oslo", "text": "Oslo won, said Mira", "note": "a long remark on Oslo that nobody labelled"}
    results = [
        [labelled("title", 0, "Oslo", "LOC"), labelled("body", 0, "Oslo", "ORG")],
        [labelled("body", 15, "Mira", "PER")],
    ]
    path = file("a.json", json.dumps([{"data": data, "annotations": [{"result": own}]} for own in results]))
    records = read("ner", path)
    assert [record["text"] for record in records] == [data["title"], data["text"]] * 2
    assert found(records) == [[("Oslo", "LOC")], [("Oslo", "ORG")], [], [("Mira", "PER")]]
    assert found(read("ner", path, columns={"text": "title"})) == [[("Oslo", "LOC")], []]


@pytest.mark.parametrize("place", ["/data/upload/3/a b.txt", "s3://bucket/a.txt", "https://example.org/a.txt"])
def test_label_studios_link_is_no_text(file, place):
    result = {"type": "labels", "value": {"start": 0, "end": 4, "labels": ["PER"]}}
    with pytest.raises(UserError, match="upload or a link"):
        read("ner", file("a.json", json.dumps([{"data": {"text": place}, "annotations": [{"result": [result]}]}])))


@pytest.mark.parametrize(
    "content",
    [
        "good rye bread , soup####[([1, 2], [0], 'POS'), ([4], [3], 'NEG'), ([4], [0], 'NEG'), ([-1], [0], 'POS')]",
        "rye bread , soup####[['rye bread', 'food', 'positive', 'good'], ['soup', 'food', 'negative', 'cold']]",
        "good rye bread , soup####good=O rye=T-POS bread=T-POS ,=O soup=T-NEG####good=S rye=O bread=O ,=O soup=O",
        json.dumps(
            {
                "sentence": "rye bread soup",
                "triples": [
                    {"target_tags": r"rye\B bread\I soup\O", "sentiment": "positive"},
                    {"target_tags": r"rye\O bread\O soup\B", "sentiment": "negative"},
                ],
            }
        ),
        "good $T$ , cold soup\nrye bread\n1\ngood rye bread , cold $T$\nsoup\n-1\n",
        "rye B-ASP Positive\nbread I-ASP Positive\n, O -999\nsoup B-ASP -999\n\n"
        "rye B-ASP -999\nbread I-ASP -999\n, O -999\nsoup B-ASP Negative\n",
    ],
)
def test_sentiment_targets(file, content):
    assert found(read("sentiment", file("a.txt", content))) == [[("rye bread", "POS"), ("soup", "NEG")]]


def test_a_triplet_past_its_sentence_is_named(file):
    with pytest.raises(UserError, match=r"line 2.*\[7\] isn't among the sentence's 2 words"):
        read("sentiment", file("a.txt", "no target####[]\ncold soup####[([7], [0], 'NEG')]\n"))
