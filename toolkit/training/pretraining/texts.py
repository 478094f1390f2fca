"""Raw text from files, folders and the Hub, one paragraph at a time."""

from collections.abc import Iterator
from pathlib import Path

from toolkit.data.documents import document_files
from toolkit.data.files import lines, suffix
from toolkit.data.hub import load_splits
from toolkit.errors import UserError, choices
from toolkit.training.pretraining.job import TextOptions

# Their markup would be learned as if it were the language.
_STRUCTURED = ("json", "jsonl", "csv", "tsv", "parquet", "xlsx", "xml", "html", "conll", "conllu")


def paragraphs_by_file(options: TextOptions) -> Iterator[Iterator[str]]:
    for source in options.text:
        if source.startswith("hf:"):
            yield _hub_paragraphs(source.removeprefix("hf:"), options.columns.get("text", "text"))
            continue
        for file in document_files([source]):
            yield _file_paragraphs(file, options.encoding)


def _file_paragraphs(file: Path, encoding: str) -> Iterator[str]:
    if suffix(file) in _STRUCTURED:
        raise UserError(
            f"{file} holds records, and --text takes plain text with one paragraph a line. Write its text out as that, "
            "or give its folder as hf:FOLDER with --columns text=NAME."
        )
    return (line for _, line in lines(file, encoding))


def _hub_paragraphs(name: str, column: str) -> Iterator[str]:
    splits = load_splits(name)
    rows = splits["train"] if "train" in splits else next(iter(splits.values()))
    if column not in rows.column_names:
        raise UserError(
            f"hf:{name} has no {column!r}. Name a column with --columns text=NAME. {choices(column, rows.column_names)}"
        )
    for batch in rows.select_columns(column).iter(256):
        for text in batch[column]:
            if not isinstance(text, str | None):
                raise UserError(f"The column {column!r} of hf:{name} isn't text. Use --columns text=NAME.")
            yield from (text or "").splitlines()
