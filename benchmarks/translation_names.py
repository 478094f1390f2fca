"""How often a name or a number that Multi30k doesn't hold comes through a translation unchanged."""

import argparse
import re
from statistics import fmean

import toolkit
from toolkit.console import table

NAMES = "Bartholomew Okonkwo Katarina Siddharth Guinevere Nakamura Przemyslaw Ingeborg Xiomara Thaddeus Oluwaseun Zoë"
PLACES = "Reykjavik Timbuktu Ljubljana Albuquerque Ouagadougou Tegucigalpa Kathmandu Wollongong"
NUMBERS = "4817 263 90210 731 1,250 67 3.75 58342"
KINDS = {
    "people": (NAMES, ["{} rides a bike.", "A woman is talking to {}.", "A boy named {} plays in the park."]),
    "places": (PLACES, ["Two men are walking in {}.", "A crowd in {} watches a parade.", "A train to {} is waiting."]),
    "numbers": (NUMBERS, ["A runner wears the number {}.", "The sign says {} miles.", "A man pays {} dollars."]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on multi30k")
    model, rows = toolkit.load(parser.parse_args().model), []
    for kind, (words, sentences) in KINDS.items():
        cases = [(word, sentence.format(word)) for word in words.split() for sentence in sentences]
        pairs = zip(cases, model.predict([source for _, source in cases]), strict=True)
        kept = [bool(re.search(rf"\b{re.escape(word)}\b", found["target"])) for (word, _), found in pairs]
        rows.append([kind, len(kept), 100 * fmean(kept)])
    print(table([["", "sentences", "% unchanged"], *rows]))


if __name__ == "__main__":
    main()
