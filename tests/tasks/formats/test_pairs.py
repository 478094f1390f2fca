"""The formats of translations and summaries."""

import gzip
import json

import pytest
from helpers import read, write_jsonl

from toolkit import UserError
from toolkit.config.groups import ReadOptions
from toolkit.io.records import read_records
from toolkit.io.sources import Source
from toolkit.registry import task_class

DOOR = [("Open the door.", "Ouvrez la porte.")]
TMX = """<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en"/><body>
<tu><note>a note</note><tuv xml:lang="fr-FR"><seg>Ouvrez la <hi>porte</hi>.</seg></tuv>
<tuv xml:lang="EN-US"><prop type="x">y</prop>
<seg>Open the <bpt i="1">&lt;b></bpt>door<ept i="1">&lt;/b></ept>.</seg></tuv>
{more}</tu><tu><tuv xml:lang="EN-US"><seg>Alone.</seg></tuv></tu></body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en" target-language="fr"><body>
<group><trans-unit id="1"><source>Open the <g id="1">door</g>. Go.</source>
<seg-source><mrk mtype="seg" mid="1">Open the <g id="1">door</g>.</mrk> <mrk mtype="seg" mid="2">Go.</mrk></seg-source>
<target><mrk mtype="seg" mid="1">Ouvrez la porte<ph id="2">&lt;br></ph>.</mrk><mrk mtype="seg" mid="2"/></target>
</trans-unit></group>
<trans-unit id="2"><source>Wait.</source><alt-trans><target>Attendez.</target></alt-trans></trans-unit>
<trans-unit id="3"><source>Stop.</source><target state="needs-translation">Stop.</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr"><file id="f"><unit id="1">
<segment><source>Open the <pc id="1">door</pc>.</source><target>Ouvrez la porte.</target></segment>
<ignorable><source> </source></ignorable><segment state="initial"><source>Go.</source><target>Go.</target></segment>
</unit><group translate="no"><group><unit><segment><source>A</source><target>A</target></segment></unit></group></group>
</file></xliff>"""
WMT = """<dataset id="t"><collection id="c"><doc id="d"><src lang="en"><p><seg id="1">Open the door.</seg></p></src>
<ref lang="fr"><p><seg id="1">Ouvrez la porte.</seg></p></ref>{more}
<hyp lang="fr" system="s"><p><seg id="1">Porte.</seg></p></hyp></doc></collection></dataset>"""
EN, FR = DOOR[0]


def pairs(records):
    return [(record["source"], record["target"]) for record in records]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tmx", TMX.format(encoding="UTF-16", more="").encode("utf-16")),
        ("a.tmx.gz", gzip.compress(TMX.format(encoding="UTF-8", more="").encode())),
        ("a.xlf", XLIFF_1),
        ("a.xml", XLIFF_2),
        ("a.xml", WMT.format(more="")),
        ("a.csv", f"id|source|target\n1|{EN}|{FR}\n"),
        ("a.tsv", f"en\tkab\n{EN}\t{FR}\n"),
        ("a.csv", f"id,ace_Latn,bjn_Arab\n1,{EN},{FR}\n"),
        ("a.po", f'msgid ""\nmsgstr "Language: fr"\n\nmsgid "{EN}"\nmsgstr "{FR}"\n'),
        ("a.en-fr", f"{EN} ||| {FR}\n"),
        ("a.json", json.dumps([[EN, FR]])),
        ("a.json", json.dumps({"version": 1, "data": [{"translation": {"en": EN, "fr": FR}}]})),
        ("a.json", json.dumps({"id": 1, "pair": {"en": EN, "fr": FR}})),
        ("a.json", json.dumps({"id": 1, "pair": {"src": EN, "tgt": FR}})),
        ("a.json", json.dumps({"source": {"lang": "en", "text": EN}, "target": {"lang": "fr", "text": FR}})),
        ("a.json", json.dumps({"translation": {"language": ["en", "fr"], "translation": [EN, FR]}})),
        ("a.json", json.dumps({"a1": {"source": EN, "target": FR}})),
        ("a.json", json.dumps({"en": [EN], "fr": [FR]})),
        ("a.json", json.dumps({"source": {"0": EN, "1": "No"}, "target": {"0": FR, "1": float("nan")}})),
        ("a.json", json.dumps({"columns": ["en", "fr"], "index": [0], "data": [[EN, FR]]})),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_translations(file, name, content):
    assert pairs(read("translation", file(name, content))) == DOOR


def test_languages_are_chosen_by_columns_or_by_the_model(file):
    path = file("a.tmx", TMX.format(encoding="UTF-8", more='<tuv xml:lang="de"><seg>Tür auf.</seg></tuv>'))
    with pytest.raises(UserError, match=r"EN-US, fr-FR, de\. Choose two"):
        read("translation", path)
    assert pairs(read("translation", path, columns={"source": "de", "target": "en"})) == [("Tür auf.", EN)]
    with pytest.raises(UserError, match="has only the languages"):
        read("translation", path, columns={"source": "es", "target": "it"})
    trained = task_class("translation")(state={"languages": ["fr", "en"]})
    assert pairs(record for record, _ in read_records(trained, Source([path]), ReadOptions())) == [(FR, EN)]


def test_wmts_references(file):
    second = '<ref lang="fr" translator="B"><p><seg id="1">Ouvre.</seg></p></ref>'
    assert pairs(read("translation", file("a.xml", WMT.format(more=second)))) == [(EN, [FR, "Ouvre."])]


def sgml(kind, *documents):
    body = "".join(f'<doc docid="{name}">\n<p>\n<seg id="1">{text}</seg>\n</p>\n</doc>\n' for name, text in documents)
    return f'<{kind} setid="t">\n{body}</{kind}>\n'


def test_sgml_goes_together_by_ids(file):
    source = file("t-src.en.sgm", sgml("srcset", ("a", "R&D &amp; 1 < 2 &copy"), ("b", "Two")))
    reference = file("t-ref.de.sgm", sgml("refset", ("b", "Zwei"), ("a", "Eins")))
    assert pairs(read("translation", reference, source)) == [("R&D & 1 < 2 &copy", "Eins"), ("Two", "Zwei")]
    assert pairs(read("translation", source, reference, columns={"source": "de", "target": "en"}))[0] == ("Zwei", "Two")
    with pytest.raises(UserError, match="seg 1 of doc a"):
        read("translation", source, file("u.de.sgm", sgml("refset", ("b", "Zwei"))))
    with pytest.raises(UserError, match="one side"):
        read("translation", source)


def test_words_that_look_like_codes_are_a_pair(file):
    assert pairs(read("translation", file("a.tsv", "my\tmon\ndog\tchien\n"))) == [("my", "mon"), ("dog", "chien")]


CATALOGUE = r"""
#: main.c:1
msgctxt "menu"
msgid ""
"Say \"hi\"\n"
"now"
msgstr "Dis \\n"
#, fuzzy, c-format
msgid "Stale"
msgstr "Vieux"

#, fuzzy
#~ msgid "Gone"
#~ msgstr "Parti"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d fichier"
msgstr[1] "%d fichiers"

msgid "Later"
msgstr ""
"""


def test_gettext(file, capsys):
    expected = [('Say "hi"\nnow', "Dis \\n"), ("%d file", "%d fichier"), ("%d files", "%d fichiers")]
    assert pairs(read("translation", file("fr.po", CATALOGUE))) == expected
    assert "1 record: skipped, marked as fuzzy" in capsys.readouterr().err


def test_subtitles_go_together_by_their_times(file, capsys):
    srt = "1\n00:00:01,000 --> 00:00:02,000\n[hums]\n\n2\n00:01:03,000 --> 00:01:05,000\n<i>Open the</i>\ndoor.\n"
    vtt = f"WEBVTT\n\nNOTE mine\n\nfirst\n01:03.100 --> 01:05.000 align:start\n<v Bo>{FR}\n"
    source = file("a.en.srt", srt)
    assert pairs(read("translation", source, file("a.fr.vtt", vtt))) == DOOR
    assert "1 record: skipped, no cue" in capsys.readouterr().err
    with pytest.raises(UserError, match="none at the same time"):
        read("translation", source, file("a.fr.vtt", vtt.replace("01:0", "02:0")))
    with pytest.raises(UserError, match="one language"):
        read("translation", source)


def test_iwslts_lines_of_markup_are_no_pairs(file):
    paths = [file(f"train.tags.{name}", f"<talkid>1</talkid>\n{text}\n") for name, text in (("en", EN), ("fr", FR))]
    assert pairs(read("translation", *paths)) == DOOR


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<book><p>Open the door.</p></book>", "a kind of XML"),
        ("a.tmx", "<tmx><body><tu>", "not valid XML"),
        ("a.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "entities"),
        ("a.txt", "Well, open it.\nGo.\nStop.\n", "is plain text"),
        (
            "a.json",
            json.dumps({"train": [{"src": EN}], "test": [{"src": EN}]}),
            "several lists of records: train, test",
        ),
    ],
)
def test_refusals(file, name, content, message):
    with pytest.raises(UserError, match=message):
        read("translation", file(name, content))


@pytest.mark.parametrize(
    ("record", "source", "target"),
    [
        ({"source": ["A b.", "C."], "target": ["One.", "Two."]}, "A b. C.", ["One.", "Two."]),
        ({"text": ["A b.", "C."], "summary": ["<S> One. </S>", "Two."]}, "A b. C.", "One. Two."),
        ({"src": [["A", "b"], ["C"]], "tgt": [["One"], ["Two"]]}, "A b C", "One Two"),
        ({"article": ["你好。", "再见。"], "highlights": ["一。", "二。"]}, "你好。再见。", "一。二。"),
        (
            {"dialogue": [{"speaker": "A", "text": "Hi"}, {"speaker": "B", "text": "No"}], "summary": "S"},
            "A: Hi\nB: No",
            "S",
        ),
        ({"text": "A", "title": "T", "summary10": "Ten", "summary2": "Two", "summary3": None}, "A", ["Two", "Ten"]),
        ({"text": "A", "summary": "S", "title1": "T"}, "A", "S"),
    ],
)
def test_summaries(tmp_path, record, source, target):
    assert pairs(read("summarization", write_jsonl(tmp_path / "a.jsonl", [record]))) == [(source, target)]


def test_columns_reach_into_nested_objects(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"post": {"a": EN, "b": "x"}, "short": FR}])
    assert pairs(read("summarization", path, columns={"source": "post.a", "target": "short"})) == DOOR
