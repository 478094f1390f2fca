"""Files through a translator whose outputs are known: one that changes nothing, and one with a word list."""

# ruff: noqa: E501

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polib
import pytest
from helpers import read_jsonl, sample, untrained
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from toolkit.errors import BadRecord
from toolkit.tasks._generation.task import Output
from toolkit.tasks.translation.task import TranslationTask

WORDS = {
    "dog": "Hund",
    "the": "der",
    "The": "Der",
    "sleeps": "schläft",
    "big": "groß",
    "cat": "Katze",
    "runs": "rennt<*",
}


@pytest.fixture(scope="module")
def model():
    return untrained("translation", sample("translation", "train"))[0].model()


class Translator:
    """The task, with a word list in the place of the search. Each word attends to its own source."""

    def __init__(self, model, words):

        self.seen = []
        self.predictor = model.predictor("translation")
        self.task = TranslationTask(state=model.tasks["translation"].stored_state())
        tokenizer = model.tokenizer

        def generate_from(sources, *_):
            found = []
            for source in sources:
                self.seen.append(tokenizer.decode(tokenizer.encode_units(source)))
                target = [words.get(unit, unit) for unit in source]
                sizes = [[len(own) for own in tokenizer.pieces_of(units)] for units in (source, target)]
                firsts = np.cumsum([0, *sizes[0][:-1]])
                attention = np.eye(sum(sizes[0]))[np.repeat(firsts, sizes[1])]
                pieces = tokenizer.encode_units(target)
                found.append([Output(tokenizer.decode(pieces).strip(), 0.5, pieces, {"attention": attention})])
            return found

        self.task.generate_from = generate_from

    def text(self, text):
        return self.task.predict([{"source": text}], self.predictor)[0]["target"]

    def file(self, text, suffix, encoding="utf-8"):
        return self.task.rewritten(text, suffix, encoding, False, self.predictor)[0]


@pytest.fixture
def german(model):
    return Translator(model, WORDS)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("00:00:01,000 --> 00:00:03,500", None),
        (" 42 % 😀\n", None),
        ("The dog 👩‍👩‍👧 sleeps 🇩🇪. 1️⃣", "Der Hund 👩‍👩‍👧 schläft 🇩🇪. 1️⃣"),
        ("THE BIG DOG SLEEPS AT %s.", "DER GROẞ HUND SCHLÄFT AT %s."),
        ("The Big Dog Sleeps", "Der Groß Hund Schläft"),
        ("The DOG sleeps.", "Der HUND schläft."),
        ("## The dog\n- the cat\n1. the dog\n> the cat\n• the dog", "## Der Hund\n- der Katze\n1. der Hund\n> der Katze\n• der Hund"),
        ("The [big dog](http://a.b/the_(dog) 'the dog') **sleeps**.", "Der [groß Hund](http://a.b/the_(dog) 'the dog') **schläft**."),
        ("The `the dog` and ![the dog](dog.png) of big_dog", "Der `the dog` and ![the dog](dog.png) of big_dog"),
        ("<script>the dog</script><style>a>b{}</style><pre>the dog</pre>", None),
        ('The <code>dog</code> <i translate="no">the <i>big</i> dog</i> sleeps', 'Der <code>dog</code> <i translate="no">the <i>big</i> dog</i> schläft'),
        ('The <a title="a > b the dog">dog</a>&nbsp;sleeps &amp; d&#111;g', 'Der <a title="a > b the dog">Hund</a>&nbsp;schläft &amp; Hund'),
        ("If 2 * 3 <dog then <b>dog</b>", "If 2 * 3 <Hund then <b>Hund</b>"),
        ("The <1>dog</1> sleeps", "Der <1>Hund</1> schläft"),
    ],
)  # fmt: skip
def test_only_language_goes_through_the_model(german, source, target):
    assert german.text(source) == (target or source)
    assert bool(german.seen) == bool(target)


def test_one_capital_in_a_sentence_is_a_name(german):
    german.text("We see Dog.")
    assert german.seen == ["We see Dog."]


PARTS = [
    *["The dog", "sleeps.", "THE CAT", "big", "runs", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "é", "e\u0301", "😀", "%s"],
    *["# ", "- ", "1. ", "> ", "    ", "```", "`", "*", "**", "_", "[", "](a)", "]", "![", "|", "|-|-|", "\\", "---", "[a]: b"],
    *["<b>", "</b>", "<p>", "<pre>", "</pre>", "<!--", "-->", "<![", "<", ">", "&amp;", "&nbsp;", "&hellip;", "&", "<a b='>'>"],
]  # fmt: skip
TEXTS = st.lists(st.sampled_from(PARTS), max_size=20).map("".join)


@settings(max_examples=300)
@given(TEXTS, st.sampled_from(["md", "html", "txt", "srt", "vtt"]))
def test_a_translator_that_changes_nothing_gives_the_file_back(model, text, suffix):
    if suffix in ("srt", "vtt"):
        text = "WEBVTT\n\n" * (suffix == "vtt") + f"1\n00:00:01.000 --> 00:00:03.500\n{text}"
    same = Translator(model, {})
    assert same.file(text, suffix) == text
    assert same.text(text) == text
    Translator(model, WORDS).file(text, suffix)


INLINE = [
    "the dog",
    "runs",
    "The cat sleeps.",
    "*big*",
    "**the cat**",
    "[the dog](a_b)",
    "`dog`",
    "~~dog~~",
    "<b>dog</b>",
    "\\*",
]
LINES = st.lists(st.sampled_from(INLINE), min_size=1, max_size=4).map(" ".join)
BLOCKS = ["# {0}", "{0}\n{1}", "> {0}\n> {1}", "- {0}\n  {1}\n- {0}", "1. {0}\n   > {1}", "|{0}|{1}|\n|-|-|\n|{1}|{0}|"]
BLOCKS += ["```\n{0}\n```", "    {0}", "{0}\n===", "{0}  \n{1}"]


def structure(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    blocks = [(token.type, token.tag, token.content if token.tag == "code" else "") for token in tokens]
    return blocks, [(own.type, own.attrs, own.content) for own in inline if own.type not in ("text", "softbreak")]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(BLOCKS), LINES, LINES), max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_markdown_keeps_its_structure(model, blocks, ending):
    text = "\n\n".join(block.format(*lines) for block, *lines in blocks).replace("\n", ending)
    translated = Translator(model, WORDS).file(text, "md")
    assert structure(translated) == structure(text)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(translated)
    assert not any("dog" in own.content for token in tokens for own in token.children or () if own.type == "text")


def test_markdown_beyond_commonmark(german):
    text = "---\ntitle: the dog\n---\n# The dog {#dog}\n\n- [x] the dog[^dog]\n\n[^dog]: the big cat\n\n[dog] sleeps\n\n[dog]: a\n"
    expected = "---\ntitle: the dog\n---\n# Der Hund {#dog}\n\n- [x] der Hund[^dog]\n\n[^dog]: der groß Katze\n\n[dog] schläft\n\n[dog]: a\n"
    assert german.file(text, "md") == expected


def test_a_wrapped_sentence_is_read_whole_and_keeps_its_lines(german):
    assert german.file("> The big dog\n> sleeps.\n", "md") == "> Der groß Hund\n> schläft.\n"
    assert german.seen == ["The big dog sleeps."]


def test_what_the_model_writes_into_a_page_stays_text(german):
    page = german.file(
        '<!DOCTYPE html><meta charset="latin1"><title>The dog</title>\n<p>The cat\n  runs, sleeps</p>', "html"
    )
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert tags == ["meta", "title", "p"]
    assert re.search(r"<title>Der Hund</title>.*rennt&lt;\*, schl&#228;ft</p>", page, re.DOTALL)


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("1\n00:00:01,000 --> 00:00:03,500\nThe dog\n", "srt"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nThe dog\n", "vtt"),
        ('msgid "The dog"\nmsgstr ""\n', "po"),
        ("```\nthe cat\n```\n\nThe dog\n", "md"),
    ],
)
def test_an_old_macs_line_ends_change_nothing_else(german, text, suffix):
    expected = german.file(text, suffix)
    assert "Der Hund" in expected
    assert german.file(text.replace("\n", "\r"), suffix) == expected.replace("\n", "\r")


@pytest.mark.parametrize("text", ["籍胺掺婪", "56 qz, 66 qy, 96 m, 12 qx, 13 qw, 14 qv, 15 qu", "Мы пойдём в кино"])
def test_a_sentence_with_no_known_word_stays_if_the_model_doubts_its_output(model, text):
    translator = Translator(model, {"籍": "Hund", "qz": "Hund", "кино": "Hund"})
    assert "Hund" in translator.text(text)
    translator.task.state.lowest_usual_score = 0.6
    assert translator.text(text) == text
    assert "Hund" in translator.text(f"{text} the dog")


def test_subtitles(german):
    cues = "1\r\n00:00:01,000 --> 00:00:03,500\r\n{0}\r\n\r\n2\r\n00:00:04,000 --> 00:00:05,000\r\n{1}\r\n"
    source = cues.format("{\\an8}<i>The big dog\r\nsleeps.</i>", "- The dog\r\n-the cat")
    assert german.file(source, "srt") == cues.format(
        "{\\an8}<i>Der groß Hund\r\nschläft.</i>", "- Der Hund\r\n-der Katze"
    )
    web = "WEBVTT the dog\n\nNOTE the dog\n\nthe dog\n00:01.000 --> 00:02.000 line:0\n<v the dog>{0}\n"
    assert german.file(web.format("The dog"), "vtt") == web.format("Der Hund")


CATALOG = r"""# The header.
msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\n"

#: a.c:1
msgid   "The cat"
msgstr  "Mieze"

#. A note.
#, c-format
msgctxt "menu"
msgid "The \"big\" _dog %s\n"
msgstr ""
msgid "the dog"
msgid_plural "%d dog"
msgstr[0] ""
msgstr[1] ""
msgstr[2] ""

#~ msgid "old dog"
#~ msgstr ""
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_catalog_is_filled_where_it_is_empty(german, ending):
    text = german.file(CATALOG.replace("charset=UTF-8", "charset=CHARSET").replace("\n", ending), "po")
    assert text.startswith(CATALOG[: CATALOG.index("#. A note")].replace("\n", ending))
    assert text.count("\n") == text.count(ending)
    kept, filled, plural, old = polib.pofile(text)
    assert (kept.flags, old.msgstr) == ([], "")
    assert (filled.msgstr, sorted(filled.flags)) == (
        'Der "groß" Hund %s\n'.replace("Hund", "_Hund"),
        ["c-format", "fuzzy"],
    )
    assert (filled.msgctxt, filled.comment) == ("menu", "A note.")
    assert plural.msgstr_plural == {0: "der Hund", 1: "%d Hund", 2: "%d Hund"}
    assert german.file(text, "po") == text


XLIFF = """<?xml version="1.0"?>
<xliff version='1.2' xmlns="urn:oasis:names:tc:xliff:document:1.2"><file><body>
  <trans-unit id="é">
    <source>The <g id='1'>big</g> <ph>&lt;dog/></ph> runs<x id="2"/> &lt;b&gt;dog&lt;/b&gt;</source>{0}
    <alt-trans><source>The dog</source><target>x</target></alt-trans>
  </trans-unit>
  <trans-unit id="2"><source><![CDATA[The dog]]></source>{1}</trans-unit>
  <trans-unit id="3"><source>The cat</source><target>Mieze</target></trans-unit>
  <group translate="no"><trans-unit id="4"><source>The dog</source></trans-unit></group>
</body></file></xliff>"""


def test_xliff(german):
    text = german.file(XLIFF.format("", '<target xml:lang="de"/>'), "xlf")
    content = """Der <g id='1'>groß</g> <ph>&lt;dog/></ph> rennt&lt;*<x id="2"/> &lt;b&gt;Hund&lt;/b&gt;"""
    assert text == XLIFF.format(
        f'\n    <target state="needs-review-translation">{content}</target>',
        '<target xml:lang="de" state="needs-review-translation">Der Hund</target>',
    )
    assert german.file(text, "xlf") == text
    second = '<xliff version="2.0"><file><unit><segment><source>The <pc id="1">dog</pc></source></segment></unit></file></xliff>'
    assert "".join(ElementTree.fromstring(german.file(second, "xlf")).find(".//target").itertext()) == "Der Hund"


@pytest.mark.parametrize(
    ("text", "suffix", "cause"),
    [
        ("The dog", "srt", "no line of times"),
        ('msgid "a"\nThe dog', "po", "line 2"),
        ("<xliff><a></xliff>", "xlf", "well-formed"),
        ("<html/>", "xlf", "not XLIFF"),
        ('<!DOCTYPE x [<!ENTITY a "b">]><xliff/>', "xlf", "entities"),
    ],
)
def test_a_file_of_another_kind_is_refused(german, text, suffix, cause):
    with pytest.raises(BadRecord, match=cause):
        german.file(text, suffix)


def test_a_file_gives_a_file_and_a_folder_a_folder(cli, joint, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/a.md").write_bytes(b"\xef\xbb\xbf# The dog sleeps.\r\n\r\n    code\r\n")
    (tmp_path / "in/sub/b.txt").write_text("We eat.\n\n42\n")
    (tmp_path / "in/c.png").write_bytes(b"")

    def predict(given, output, *flags):
        return cli(
            "predict",
            joint,
            "--task",
            "translation",
            "--input",
            tmp_path / given,
            "--output",
            tmp_path / output,
            *flags,
        )

    assert "1 sentence" in predict("in/a.md", "a.de.md", "--min-score", 1).err
    assert re.fullmatch(rb"\xef\xbb\xbf# [^\n]+\r\n\r\n    code\r\n", (tmp_path / "a.de.md").read_bytes())
    assert "Left out 1 file" in predict("in", "out").err
    assert (tmp_path / "out/a.md").read_bytes() == (tmp_path / "a.de.md").read_bytes()
    assert (tmp_path / "out/sub/b.txt").read_text("utf-8").endswith("\n\n42\n")
    assert predict("in", "out").status == 0

    (tmp_path / "out/a.md").write_text("corrected")
    assert [predict(*pair).status for pair in [("in", "out"), ("in", "in/de"), ("in/a.md", "in/a.md")]] == [2, 2, 2]
    assert (tmp_path / "out/a.md").read_text() == "corrected"
    predict("in/sub/b.txt", "b.txt", "--format", "jsonl")
    assert len(read_jsonl((tmp_path / "b.txt").read_text("utf-8"))) == 3
