"""A CoNLL-2003 tagger on text as PDFs, phones and web pages write it, in other letter case, and broken into lines."""

import argparse
import textwrap
from collections.abc import Callable
from itertools import groupby

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.rows import Record

WRAP_WIDTH = 72
LIST_LENGTH = 10


def inside_longest_word(mark: str) -> Callable[[str], str]:
    def written(name: str) -> str:
        word = max(name.split(), key=len)
        middle = name.index(word) + len(word) // 2
        return name[:middle] + mark + name[middle:] if len(word) >= 6 and word.isalpha() else name

    return written


WRITINGS: dict[str, Callable[[str], str]] = {
    "a non-breaking hyphen": lambda name: name.replace("-", "\u2011"),
    "a zero-width space inside": inside_longest_word("\u200b"),
    "a soft hyphen inside": inside_longest_word("\u00ad"),
    "marks of direction around": lambda name: f"\u202a{name}\u202c",
    "full-width letters": lambda name: "".join(chr(ord(own) + 0xFEE0) if own.isalpha() else own for own in name),
    "a hyphen and a line break inside": inside_longest_word("-\n"),
}


def place(span: Record) -> tuple[int, int, str]:
    return span["start"], span["end"], span["label"]


def kept_names(model: toolkit.Model, gold: list[Record]) -> list[list[object]]:
    """Of the names that are found in plain text, how many still are when that one name is written another way."""
    plain = model.predict([record["text"] for record in gold], document_memory=0)
    found = [
        (record["text"], span)
        for record, predicted in zip(gold, plain, strict=True)
        for span in predicted["spans"]
        if place(span) in map(place, record["spans"])
    ]
    rows: list[list[object]] = [["Written with", "names", "found", "%"]]
    for title, written in WRITINGS.items():
        changed = [(text, span, name) for text, span in found if (name := written(span["text"])) != span["text"]]
        texts = [text[: span["start"]] + name + text[span["end"] :] for text, span, name in changed]
        kept = sum(
            (name.strip("\u202a\u202c"), span["label"]) in {(own["text"], own["label"]) for own in output["spans"]}
            for (_, span, name), output in zip(changed, model.predict(texts, document_memory=0), strict=True)
        )
        rows.append([title, len(changed), kept, 100 * kept / max(len(changed), 1)])
    return rows


def rewritten(record: Record, text: str) -> Record:
    """With another text of the same length."""
    return {"text": text, "spans": [span | {"text": text[span["start"] : span["end"]]} for span in record["spans"]]}


def documents(gold: list[Record], between: str) -> list[Record]:
    joined = []
    for _, sentences in groupby(gold, lambda record: record["doc_id"]):
        text = ""
        spans = []
        for record in sentences:
            spans += [
                own | {"start": own["start"] + len(text), "end": own["end"] + len(text)} for own in record["spans"]
            ]
            text += record["text"] + between
        joined.append({"text": text, "spans": spans})
    return joined


def wrapped(record: Record) -> Record:
    lines = textwrap.wrap(record["text"], WRAP_WIDTH, break_long_words=False, break_on_hyphens=False)
    return rewritten(record, "\n".join(lines))


def title_case(text: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in text.split(" "))


def scores(model: toolkit.Model, gold: list[Record]) -> list[list[object]]:
    flowing = documents(gold, " ")
    forms = {
        "sentences": gold,
        "the same, each with the memory of its document": gold,
        "sentences in Title Case": [rewritten(record, title_case(record["text"])) for record in gold],
        "sentences, hard-wrapped": list(map(wrapped, gold)),
        "documents, with blank lines between sentences": documents(gold, "\n\n"),
        "documents, with a sentence a line": documents(gold, "\n"),
        "documents on one line": flowing,
        "the same, hard-wrapped": list(map(wrapped, flowing)),
    }
    alone = {title: {"document_memory": 0} if title.startswith("sentences") else {} for title in forms}
    return [["", "F1"], *([title, model.test(records, **alone[title])["f1"]] for title, records in forms.items())]


def merged_items(model: toolkit.Model, gold: list[Record]) -> str:
    """Lists of organisations, with one on each line."""
    names = list(dict.fromkeys(span["text"] for record in gold for span in record["spans"] if span["label"] == "ORG"))
    lists = ["\n".join(names[first : first + LIST_LENGTH]) for first in range(0, len(names), LIST_LENGTH)]
    spans = (span["text"] for output in model.predict(lists) for span in output["spans"])
    merged = sum(text.count("\n") + 1 for text in spans if "\n" in text)
    return f"{merged} of {len(names)} items of lists are merged with a neighbour."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    gold = records_of("ner", "conll2003", arguments.split)
    print(table(kept_names(model, gold)), table(scores(model, gold)), merged_items(model, gold), sep="\n\n")


if __name__ == "__main__":
    main()
