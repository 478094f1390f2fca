"""`source ||| target` on each line, as word aligners read it."""

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Record
from toolkit.errors import BadRecord, shorten

_SEPARATOR = "|||"


def _recognizes(file: DataFile) -> bool:
    return 2 * sum(line.count(_SEPARATOR) == 1 for line in file.head) > len(file.head)


def _pair(line: str) -> Record:
    if line.count(_SEPARATOR) != 1:
        raise BadRecord(f"expected source ||| target, not {shorten(line)}. Mend that line.")
    source, _, target = line.partition(_SEPARATOR)
    return {"source": source.strip(), "target": target.strip()}


FORMAT = Format("source ||| target", _recognizes, lambda file: file.line_rows(_pair))
