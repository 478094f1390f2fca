"""The built-in patterns beside Presidio's recognizers: recall, false alarms and speed.

Faker makes the values, in the formats of many countries, and each is put between two words of a sentence of wnut17.
A value counts as found if spans of its kind cover all its letters and digits. False alarms are counted in CoNLL-2003's
news, which is full of scores and prices. It holds a few real phone numbers, which are counted too.
"""

import argparse
from collections.abc import Callable
from random import Random
from time import perf_counter

from faker import Faker

from benchmarks.common import records_of
from toolkit.console import table
from toolkit.tasks._tagging.patterns import Patterns
from toolkit.text.identifiers import BUILT_IN

LOCALES = "en_US en_GB de_DE fr_FR es_ES it_IT nl_NL pl_PL sv_SE pt_BR en_IN ja_JP".split()  # noqa: SIM905
MAKERS = {"EMAIL": "email", "PHONE": "phone_number", "IBAN": "iban", "CARD": "credit_card_number", "URL": "uri"}
VALUES = 50
SIDES = ("ours", "Presidio")
Finder = Callable[[str], list[tuple[int, int, str]]]


def ours() -> Finder:
    patterns = Patterns(list(BUILT_IN))
    return lambda text: [(span["start"], span["end"], span["label"]) for span in patterns.added_to([], text)]


def presidio() -> Finder:
    """With no model of language, and with the list of domain endings that tldextract ships, so with no network."""
    import tldextract
    from presidio_analyzer import predefined_recognizers as own

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
    kinds = (own.EmailRecognizer, own.PhoneRecognizer, own.IbanRecognizer, own.CreditCardRecognizer, own.UrlRecognizer)
    recognizers = {label: kind() for label, kind in zip(MAKERS, kinds, strict=True)} | {"IP": own.IpRecognizer()}

    def find(text: str) -> list[tuple[int, int, str]]:
        found = ((label, one.analyze(text, one.supported_entities, None)) for label, one in recognizers.items())
        return [(result.start, result.end, label) for label, results in found for result in results]

    return find


def planted(sentences: list[str]) -> list[tuple[str, range, str]]:
    random = Random(0)
    cases = []
    for locale in LOCALES:
        faker = Faker(locale)
        faker.seed_instance(0)
        for number in range(VALUES):
            for label, maker in (MAKERS | {"IP": "ipv4" if number % 2 else "ipv6"}).items():
                words = random.choice(sentences).split()
                place = random.randint(0, len(words))
                before = " ".join([*words[:place], ""])
                value = getattr(faker, maker)()
                cases.append(
                    (before + " ".join([value, *words[place:]]), range(len(before), len(before + value)), label)
                )
    return cases


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    cases = planted([record["text"] for record in records_of("ner", "wnut17", "test")])
    news = [record["text"] for record in records_of("ner", "conll2003", "test")]
    labels = [*MAKERS, "IP"]
    rows: list[list[object]] = [["recall", *labels, "false alarms", "texts/s"]]
    for side in SIDES:
        find = {"ours": ours, "Presidio": presidio}[side]()
        find(cases[0][0])
        started = perf_counter()
        found = [find(text) for text, _, _ in cases]
        alarms = sum(len(find(text)) for text in news)
        speed = (len(cases) + len(news)) / (perf_counter() - started)
        hits = dict.fromkeys(labels, 0)
        for (text, places, label), spans in zip(cases, found, strict=True):
            covered = {at for start, end, own in spans if own == label for at in range(start, end)}
            hits[label] += all(at in covered for at in places if text[at].isalnum())
        rows.append([side, *(100 * len(labels) * hits[label] / len(cases) for label in labels), alarms, round(speed)])
    print(table(rows))


if __name__ == "__main__":
    main()
