import copy
import json
import pickle

import openpyxl
import pandas
import pytest

from toolkit.errors import UserError
from toolkit.io.term_tables import GLOSSARY, plain, read_term_table

PAIRS = [("Oslo", "LOC"), ("Lund, Ana", "PER")]
BARE = [("flu", ""), ("Diabetes, type 2", ""), ("name", "")]


def pairs(source, *options):
    table = read_term_table(source, *options)
    return list(zip(table.terms, table.values, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'Oslo,LOC\n"Lund, Ana",PER\n', PAIRS),
        ("a.csv", "\ufeffMy terms;;\r\n\r\nLabel;Note;Term\r\nLOC;a city;Oslo\r\n;;\r\nPER;;Lund, Ana\r\n", PAIRS),
        ("a.csv", ',Name,Type\n,Oslo ,LOC\n,"Lund, Ana", PER\n', PAIRS),
        ("a.tsv", "Oslo\tLOC\nLund, Ana\tPER", PAIRS),
        ("a.txt", "term\tlabel\nOslo\tLOC\nterm\tlabel\nLund, Ana\tPER\n", PAIRS),
        ("a.txt", "Oslo, LOC\nAna, PER\n", [("Oslo", "LOC"), ("Ana", "PER")]),
        ("a.txt", "Lund, Ana\nBerg, Bo\n", [("Lund, Ana", ""), ("Berg, Bo", "")]),
        ("a.txt", "flu\nDiabetes, type 2\n\nname\n", BARE),
        ("a.tsv", "Terms\nflu\nDiabetes, type 2\nname\n", BARE),
        ("a.csv", 'flu\n"Diabetes, type 2"\nname\n', BARE),
        ("a.csv", "name,ENTITY\nNA,ENTITY\n", [("name", "ENTITY"), ("NA", "ENTITY")]),
        ("a.json", json.dumps(dict(PAIRS)), PAIRS),
        ("a.jsonl", "".join(json.dumps({"label": b, "pattern": a, "id": 1}) + "\n" for a, b in PAIRS), PAIRS),
    ],
)
def test_files(file, name, content, expected):
    assert pairs(file(name, content)) == expected


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Terms of 2020"], [], ["term", "label"], *PAIRS]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert pairs(tmp_path / "a.xlsx") == PAIRS


@pytest.mark.parametrize(
    "source",
    [
        PAIRS,
        dict(PAIRS),
        {label: [term] for term, label in PAIRS},
        [{"label": label, "term": term} for term, label in PAIRS],
        pandas.DataFrame([*PAIRS, (None, None)]),
        pandas.DataFrame({"id": [1, 2], "Type": ["LOC", "PER"], "Name": ["Oslo", "Lund, Ana"]}),
    ],
)
def test_inline_data(source):
    assert pairs(source) == pairs(json.loads(json.dumps(plain(source)))) == PAIRS


def test_a_string_in_a_list_is_a_term_and_never_a_file(file):
    path = str(file("a.txt", "flu\n"))
    assert pairs([path]) == [(path, "")]


def test_a_glossary_has_two_columns(file):
    assert pairs(file("a.txt", "dog, Hund\ncat, Katze\n"), GLOSSARY) == [("dog", "Hund"), ("cat", "Katze")]
    assert pairs(file("a.csv", "Target,Source\nHund,dog\n"), GLOSSARY) == [("dog", "Hund")]
    assert pairs(file("a.csv", "Acme\ndog,Hund\nLego,\n"), GLOSSARY) == [("Acme", ""), ("dog", "Hund"), ("Lego", "")]


@pytest.mark.parametrize("first", [("target", "Ziel"), ("source", "Quelle"), ("Begriff", "translation")])
def test_a_row_that_names_one_column_of_two_is_no_header(file, first):
    rows = [first, ("dog", "Vierbeiner")]
    assert pairs(file("a.csv", "\n".join(map(",".join, rows))), GLOSSARY) == rows
    assert pairs(file("a.csv", "name,PER\nOslo,LOC\n")) == [("name", "PER"), ("Oslo", "LOC")]


def test_a_mapping_or_a_list_of_pairs_has_no_header():
    rows = [("source", "target"), ("dog", "Hund")]
    assert pairs(rows, GLOSSARY) == pairs(dict(rows), GLOSSARY) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Oslo,LOC\nAna\n", "line 2: 'Ana' has no label"),
        ("a.csv", "Oslo,LOC\n,PER\n", "line 2: the label 'PER' has no term"),
        ("a.csv", "flu\nDiabetes, type 2\n", "line 2.*quotes"),
        ("a.csv", "term,label\nOslo,LOC\nLund, Ana,PER\n", "line 3.*quotes"),
        ("a.csv", "1,Oslo,LOC\n2,Ana,PER\n", "3 columns.*header"),
        ("a.csv", "term,label\n", "no terms"),
        ("a.txt", "", "no terms"),
        ("a.txt", "a " * 600, "limit"),
        ("a.json", '{"Oslo": ', "not valid JSON"),
        ("a.json", '[["Oslo", "LOC", 1]]', "entry 1"),
        ("a.jsonl", '{"label": "LOC", "pattern": [{"LOWER": "oslo"}]}', "a term must be text"),
    ],
)
def test_faults(file, name, content, message):
    with pytest.raises(UserError, match=message):
        read_term_table(file(name, content))


def test_copies_share_a_table_and_it_pickles():
    table = read_term_table(PAIRS)
    assert copy.deepcopy(table) is table is read_term_table(table)
    assert pairs(pickle.loads(pickle.dumps(table))) == PAIRS
