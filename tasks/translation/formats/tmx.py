"""Translation memories in TMX: a `tu` for each segment, with a `tuv` for each of its languages."""

from collections.abc import Iterator

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.xml_files import elements, inner_text, root_name
from toolkit.data.languages import find_language
from toolkit.data.rows import Row

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the markup of the document that the segment came from.
_CODES = ("bpt", "ept", "it", "ph", "ut")


def _rows(file: DataFile) -> Iterator[Row]:
    declared = ""
    number = 0
    for element in elements(file, "tu", starts=("header",)):
        if element.tag == "header":
            declared = element.get("srclang", "")
            continue
        number += 1
        texts: dict[str, str] = {}
        for variant in element.findall("tuv"):
            language = variant.get(_LANGUAGE) or variant.get("lang")  # TMX 1.1 has the latter
            texts.setdefault(language or "", inner_text(variant.find("seg"), _CODES).strip())
        if "" in texts:
            yield file.bad_row("a tuv has no xml:lang. Give it its language.", f"unit {number}")
            continue
        source = find_language(element.get("srclang", declared), texts)
        source_first = ({source: texts[source]} if source else {}) | texts
        yield Row({"translation": source_first}, file.path, f"unit {number}")


FORMAT = Format("TMX", lambda file: root_name(file) == "tmx", _rows)
