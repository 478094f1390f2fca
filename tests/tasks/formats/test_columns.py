"""Files with a word on each row."""

import pytest
from helpers import read, write_jsonl
from hypothesis import example, given
from hypothesis import strategies as st

from toolkit import UserError
from toolkit.tasks._tagging.formats.conll_writer import conll_lines

MIRA = [[("Mira Holm", "PER"), ("Orta", "LOC")]]
NESTED = [[("Bank of Oslo", "ORG"), ("Oslo", "LOC")]]


def found(records):
    return [[(span["text"], span["label"]) for span in record["spans"]] for record in records]


def conllu(*rows):
    """Each row is an id, a word and the last column."""
    return "".join(f"{number}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for number, word, misc in map(str.split, rows))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("B-PER Mira\nI-PER Holm\nO left\nB-LOC Orta\n", MIRA),
        ("1\tMira\tPER_B\n2\tHolm\tPER_I\n3\tleft\t-\n4\tOrta\tLOC_B\n5\t.\t-\n", MIRA),
        ("Mira NNP B-NP B-PER\nHolm NNP I-NP I-PER\nleft VBD B-VP O\nOrta NNP B-NP B-LOC\n", MIRA),
        ("Mira NNP B-PER B-NP\nHolm NNP I-PER I-NP\nleft VBD O B-VP\nOrta NNP B-LOC B-NP\n", MIRA),
        ("# id 5f\tdomain=train\nMira _ _ B-PER\nHolm _ _ I-PER\nleft _ _ O\nOrta _ _ B-LOC\n", MIRA),
        ("".join(f"s1 {row}\n" for row in ("Mira B-PER", "Holm I-PER", "has O", "left O", "Orta B-LOC", ". O")), MIRA),
        ("B-PER 0 4 Mira\nI-PER 5 9 Holm\nO 10 14 left\nB-LOC 15 19 Orta\n", MIRA),
        ("".join(f"{n} {row}\n" for n in "12" for row in ("Mira B-PER", "Holm I-PER", "Orta B-LOC")), MIRA * 2),
        ("###MEDLINE:1\n\nMira\tB-PER\nHolm\tI-PER\nOrta\tB-LOC\n", MIRA),
        ("TOKEN\tNE-COARSE\tMISC\n# a:b = c\nMira\tB-PER\t_\nHolm\tI-PER\t_\nOrta\tB-LOC\tEnd\n", MIRA),
        ("Mira Holm left Orta\tB-PER I-PER O B-LOC\n", MIRA),
        ("Mira B-Full name\nHolm I-Full name\nleft O\n", [[("Mira Holm", "Full name")]]),
        ("#\thttp://a.de/b\t[2009]\n1\tBank\tB-ORG\tO\n2\tof\tI-ORG\tO\n3\tOslo\tI-ORG\tB-LOC\n", NESTED),
        ("Bank\tB-ORG\nof\tI-ORG\nOslo\tI-ORG\tB-LOC\nshut\tO\n", NESTED),
        ("Bank B-ORG\nof I-ORG\nOslo L-ORG|U-LOC\nshut O\n", NESTED),
        ("Oslo\tO\tB-LOC\nrain\tO\tO\n", [[("Oslo", "LOC")]]),
        ("北0\tB-GPE\n京1\tI-GPE\n好0\tO\n", [[("北京", "GPE")]]),
        ("## a\t<x>\n서\tB-LC\n울\tI-LC\n \tO\n비\tO\n", [[("서울", "LC")]]),
        (conllu("1 Mira ner=B-PER", "2 Holm ner=E-PER", "2.1 went _", "3 left _", "4 Orta Gloss=x|ner=S-LOC"), MIRA),
        (conllu("1 Mira B-PER", "2 Holm I-PER", "3 left O", "4 Orta B-LOC"), MIRA),
        (conllu("1-2 del ner=B-LOC", "1 de _", "2 el _", "3 Mar ner=E-LOC"), [[("del Mar", "LOC")]]),
        (conllu("1-2 Mira's _", "1 Mira name=B-PER", "2 's name=O"), [[("Mira", "PER")]]),
        ("# global.columns = ID FORM NER\n1\tMira\tB-PER\n2\tHolm\tI-PER\n3\tleft\tO\n4\tOrta\tB-LOC\n", MIRA),
    ],
)
def test_the_tags_are_found_by_what_the_columns_hold(file, content, expected):
    assert found(read("ner", file("a.txt", content))) == expected


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("ner", "Mira NNP\nleft VBD\n", "no column of tags.*'Mira NNP'.*--columns"),
        ("ner", "Mira left Oslo\nBo likes Rome\n", "no column of tags"),
        ("ner", "B-PER O B-LOC\nB-PER O O\n", "tags and no words"),
        ("ner", "The soup .####[([1], [3], 'NEG')]\n", "no column of tags"),
        ("ner", conllu("1 Mira _", "2 left Gloss=go"), "CoNLL-U without entity tags.*tag=upos"),
        ("ner", conllu("1 Mira a=B-PER|b=B-X"), "under a and b"),
        ("ner", conllu("1 Mira ner=B-PER", "2 left _") + "3\tOrta\n", "line 3.*10 columns"),
        ("ner", "a B-X O\nb I-X B-Y\nc O I-Y\n\n" * 3, r"don't nest.*tag=2\+3"),
        ("sentiment", "the film was great\tpositive\nI did not like it\tnegative\n", "a sentence on each row"),
        ("sentiment", "text\tlabel\nthe film was great\tpositive\n", "'positive' for its whole text"),
    ],
)
def test_a_file_without_evidence_is_refused(file, task, content, message):
    with pytest.raises(UserError, match=message):
        read(task, file("a.txt", content))


@pytest.mark.parametrize("content", ['"Mira"\t"B-PER"\n"left"\t"O"\n', "Mira;B-PER\nleft;O\n"])
def test_columns_that_a_spreadsheet_saved(file, content):
    assert found(read("ner", file("a.tsv", content))) == [[("Mira", "PER")]]


def test_columns_are_chosen_by_number_or_name(file):
    path = file("a.txt", "NNP Mira B-PER B-NP\nVBD left O B-VP\n")
    assert found(read("ner", path, columns={"word": "2", "tag": "3"})) == [[("Mira", "PER")]]
    assert found(read("ner", path, columns={"word": "2", "tag": "1"})) == [[("Mira", "NNP"), ("left", "VBD")]]
    assert len(read("ner", path, columns={"word": "2", "tag": "3+4"})[0]["spans"]) == 3
    assert found(read("ner", file("a.conllu", conllu("1 Mira _")), columns={"tag": "UPOS"})) == [[("Mira", "X")]]
    table = file("a.csv", "word,old,new\nMira,O,B-PER\n")
    assert found(read("ner", table, columns={"tag": "3"})) == [[("Mira", "PER")]]
    with pytest.raises(UserError, match="has 4 columns"):
        read("ner", path, columns={"tag": "5"})


def test_predictions_beside_gold_tags_are_no_second_level(file, capsys):
    assert found(read("ner", file("a.txt", "Mira B-PER B-ORG\nleft O O\nOrta B-LOC B-LOC\n"))) == [
        [("Mira", "PER"), ("Orta", "LOC")]
    ]
    assert "--columns tag=3" in capsys.readouterr().err


def test_fine_labels_beside_two_levels_of_coarse_ones(file, capsys):
    path = file(
        "a.tsv", "Oslo B-loc B-org B-town B-council\nthanks O O O O\nRome B-loc O B-town O\nBern B-loc O B-town O"
    )
    assert found(read("ner", path)) == [[("Oslo", "loc"), ("Oslo", "org"), ("Rome", "loc"), ("Bern", "loc")]]
    assert "--columns tag=4+5" in capsys.readouterr().err


def test_conllu_without_a_text_keeps_its_spacing(file):
    (record,) = read("ner", file("a.conllu", conllu("1 Mira SpaceAfter=No|NE=B-PER", "2 , _", "3 go _")))
    assert record["text"] == "Mira, go"


def test_records_name_their_document(file):
    marked = file("a.conll", "A B-X\n\n-DOCSTART- O\n\nB O\n\nC O\n")
    assert [record["doc_id"] for record in read("ner", marked)] == ["a.conll#1", "a.conll#2", "a.conll#2"]
    books = [file(f"books/{name}.tsv", "A\tB-X\n\nB\tO\n") for name in "ab"]
    assert [record["doc_id"] for record in read("ner", books[0].parent)] == ["a.tsv", "a.tsv", "b.tsv", "b.tsv"]
    assert "doc_id" not in read("ner", books[0])[0]
    table = file("a.csv", "doc_id,sentence_id,word,tag\nx,1,A,B-X\ny,1,B,O\n")
    assert [(record["doc_id"], record["text"]) for record in read("ner", table)] == [("x", "A"), ("y", "B")]


def test_sentences_beside_tags(file):
    paths = [file("seq.out", "B-PER I-PER O B-LOC\n"), file("seq.in", "Mira Holm left Orta\n")]
    assert found(read("ner", *paths)) == found(read("ner", *paths[::-1])) == MIRA
    assert found(read("ner", file("s.txt", "在北京\n"), file("t.txt", "O B-LOC I-LOC\n"))) == [[("北京", "LOC")]]
    with pytest.raises(UserError, match=r"seq\.in has 1 lines and .* has 2"):
        read("ner", paths[1], file("t.txt", "B-PER I-PER O B-LOC\nO\n"))
    with pytest.raises(UserError, match="line 1: has 4 words and 2 tags"):
        read("ner", paths[1], file("t.txt", "B-PER O\n"))


def test_nested_spans_get_a_column_for_each_level(file):
    path = file("a.jsonl", '{"text": "Bank of Oslo", "spans": [[8, 12, "LOC"], [0, 4, "X"], [0, 12, "ORG"]]}')
    (record,) = read("ner", path)
    assert [span["label"] for span in record["spans"]] == ["ORG", "X", "LOC"]
    assert list(conll_lines([record]))[2:5] == ["Bank\tB-ORG\tB-X", "of\tI-ORG\tO", "Oslo\tI-ORG\tB-LOC"]


PIECES = st.sampled_from([*"ab#=O1 \t\n\r\ufeff\x85字", "B-X", "-DOCSTART-", "en:", "word", "tag", "text", "|t|", "{"])
SPANS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9), st.sampled_from(["X", "NP", "a b", "B"])), max_size=4)


@given(st.lists(st.tuples(st.lists(PIECES, min_size=1, max_size=9).map("".join), SPANS), min_size=1, max_size=3))
@example([("\ufeffOslo is \ufeff", [(0, 5, "X")])])
def test_columns_read_back_as_the_records_that_were_written(tmp_path, texts):
    given = [
        {
            "text": text,
            "spans": [
                {"start": a, "end": a + n, "label": label, "text": text[a : a + n]}
                for a, n, label in spans
                if a + n <= len(text) and text[a : a + n].strip()
            ],
        }
        for text, spans in texts
        if text.strip()
    ]
    if given:
        records = read("ner", write_jsonl(tmp_path / "a.jsonl", given))
        (tmp_path / "a.conll").write_bytes("\n".join(conll_lines(records)).encode())
        again = read("ner", tmp_path / "a.conll")
        assert [{"text": record["text"], "spans": record["spans"]} for record in again] == records
