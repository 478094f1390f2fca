"""From the files of any tagged format to rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.data.reader import Reader, Writer
from toolkit.data.rows import Fields, Row
from toolkit.data.sources import Source

from . import label_studio
from .conll import conll_lines
from .files import tagged_rows


class TaggingReader(Reader):
    def file_rows(self, path: Path, encoding: str, fields: Fields) -> Iterator[Row]:
        return tagged_rows(path, encoding, fields)

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        for path in source.paths:
            yield from label_studio.unwrap(self.file_rows(path, options.encoding, fields), fields)

    def input_rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        for path in source.paths:
            yield from label_studio.unwrap(tagged_rows(path, options.encoding, fields, labelled=False), fields)

    def writers(self) -> Mapping[str, Writer]:
        return {"conll": conll_lines}
