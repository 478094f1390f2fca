"""`predict` from a document to one of its kind, and from a folder of documents to a folder."""

import codecs
from pathlib import Path
from typing import Any

from toolkit.commands.flags import Flags
from toolkit.commands.options import files_in_use
from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.decoding.predictor import Predictor
from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.documents import walk
from toolkit.io.files import read_text, require_file
from toolkit.io.writing import refuse_overwriting, replacing
from toolkit.reports.remarks import Remarks
from toolkit.task import RewritesDocuments, TakesMinScore, Task

_SAME_KIND = {"markdown": "md", "htm": "html", "pot": "po", "xliff": "xlf"}


def _suffix(path: Path) -> str:
    ending = path.suffix[1:].lower()
    return _SAME_KIND.get(ending, ending)


def document_pairs(task: Task, flags: Flags) -> list[tuple[Path, Path]]:
    """Each document with the file to write, or none where the flags ask for records."""
    if not isinstance(task, RewritesDocuments) or len(flags.get("input", ())) != 1 or "output" not in flags:
        return []
    if flags.get("texts") or {"format", "columns"} & flags.keys():
        return []
    given = Path(flags["input"][0])
    output = Path(flags["output"])
    if not given.is_dir():
        return [(given, output)] if _suffix(given) == _suffix(output) in task.document_suffixes else []

    is_folder = output.is_dir() or flags["output"].endswith(("/", "\\")) or not (output.suffix or output.exists())
    files = walk(given) if is_folder else []
    documents = [path for path in files if _suffix(path) in task.document_suffixes]
    if documents and output.resolve().is_relative_to(given.resolve()):
        raise UserError(f"--output {output} lies in {given}, which this command reads. Name a folder beside it.")
    if documents and (others := [path for path in files if _suffix(path) not in task.document_suffixes]):
        log.warning(f"Left out {count(len(others), 'file')} of another kind in {given} (first: {others[0]}).")
    return [(path, output / path.relative_to(given)) for path in documents]


def rewrite_documents(pairs: list[tuple[Path, Path]], task: Task, predictor: Predictor[Any], flags: Flags) -> None:
    """Nothing is written until all are translated."""
    assert isinstance(task, RewritesDocuments) and isinstance(task, TakesMinScore)
    encoding = flags.get("encoding", ReadOptions.encoding)
    min_score = flags.get("min_score")
    in_use = list(files_in_use(flags))
    remarks = Remarks(task, "sentence")
    contents = {}
    for path, output in pairs:
        require_file(path)
        refuse_overwriting(output, [path, *in_use])
        try:
            text = read_text(path, encoding)
            text, predictions = task.rewritten(text, _suffix(path), encoding, flags.get("unit") == "line", predictor)
        except UserError as error:
            cause = f"{path} {error}" if isinstance(error, BadRecord) else str(error)
            if not flags.get("skip_bad"):
                raise UserError(cause) from None
            log.warning(f"skipped: {cause}")
            continue
        contents[output] = _encoded(text, path, encoding)
        for prediction in predictions:
            prediction = task.above(prediction, min_score or 0)
            remarks.note({}, prediction)
            if "doubtful" in prediction:  # a document has no place for the mark
                log.info(f"{output}: doubtful, at {prediction['score']:.2f}: {shorten(prediction['target'], 100)}")
        if output != Path(flags["output"]) and output.exists() and output.read_bytes() != contents[output]:
            raise UserError(f"{output} is there already, and may hold corrections. Delete it, or name a new folder.")
    for output, content in contents.items():
        with replacing(output) as partial:
            partial.write_bytes(content)
    remarks.say(min_score)


def _encoded(text: str, source: Path, encoding: str) -> bytes:
    """As the source is, with its byte order mark if it has one."""
    with source.open("rb") as file:
        has_mark = file.read(3) == codecs.BOM_UTF8
    try:
        return text.encode("utf-8-sig" if has_mark else encoding)
    except UnicodeEncodeError as error:
        letter = text[error.start]
        raise UserError(
            f"The translation of {source} has {letter!r}, which {encoding} lacks. Save it as UTF-8."
        ) from None
