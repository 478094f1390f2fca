"""From jobs to the bytes of their replies. All work that grows with a request happens here, off the event loop."""

import json
import traceback
from base64 import b64decode
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

from toolkit.console import log
from toolkit.data.retrieval import read_documents
from toolkit.errors import BadRecord, UserError
from toolkit.io.formats.json_files import too_deep
from toolkit.io.pattern_tables import read_patterns
from toolkit.io.rows import Record
from toolkit.io.term_tables import GLOSSARY, TERMS, read_term_table
from toolkit.model.model import Model
from toolkit.serving import limits
from toolkit.serving.jobs import Job
from toolkit.serving.schema import Reply, json_reply, problem
from toolkit.task import Task

_encode_finite = json.JSONEncoder(allow_nan=False).encode


class Answerer:
    """`defaults` holds, by head, the options that stand where a request gives none."""

    def __init__(self, model: Model, defaults: Mapping[str, Mapping[str, Any]]) -> None:
        self._model = model
        self._defaults = defaults

    def __call__(self, jobs: list[Job]) -> list[Reply]:
        """Jobs that go together are predicted in one call. One that is at fault fails alone."""
        try:
            return self._together(jobs)
        except Exception as error:
            if len(jobs) > 1:
                return [self([job])[0] for job in jobs]
            if isinstance(error, UserError):
                return [problem(422, str(error))]
            log.error(traceback.format_exc())
            return [problem(500, "The model failed on this request. The server's log has the cause.")]

    def _together(self, jobs: list[Job]) -> list[Reply]:
        first = jobs[0]
        options = {**self._defaults[first.name], **_read(first.options)}
        task = self._model.configured(first.name, options)
        replies: dict[Job, Reply] = {}
        records: dict[Job, list[Record]] = {}
        for job in jobs:
            try:
                records[job] = self._checked(job, task)
            except UserError as error:
                replies[job] = problem(422, str(error))

        inputs = chain.from_iterable(records.values())
        outputs = self._model.stream(inputs, first.name, explain=first.drawn, **options)
        for job, own in records.items():
            predicted = list(islice(outputs, len(own)))
            content = self._drawing(predicted, job.name) if job.drawn else _without_uploads(predicted, task)
            replies[job] = json_reply(200, content)
        return [replies[job] for job in jobs]

    def _checked(self, job: Job, task: Task) -> list[Record]:
        records = []
        for number, item in enumerate(job.inputs, 1):
            try:
                records.append(self._model.input(_record(item, task), job.name, task))
            except ValueError as error:
                raise UserError(f"Input {number}: {error}") from None
        return records

    def _drawing(self, outputs: list[Record], name: str) -> Record:
        view = self._model.tasks[name].view
        try:
            texts = [view.plain_text(record) for record in outputs]
        except UserError:  # a user's own task needn't have a plain form
            texts = [json.dumps(record, ensure_ascii=False, default=str) for record in outputs]
        return {"html": self._model.drawn(outputs, name).body, "texts": texts}


def _read(options: Mapping[str, Any]) -> dict[str, Any]:
    """The same options, with a request's tables and documents read once."""
    read = dict(options)
    for name, kind in (("terms", TERMS), ("glossary", GLOSSARY)):
        if name in options:
            read[name] = read_term_table(options[name], kind)
    if "patterns" in options:
        read["patterns"] = read_patterns(options["patterns"], opens_files=False)
    if options.get("documents") is not None:
        read["documents"] = read_documents(options["documents"])
    return read


def _record(item: str | Record, task: Task) -> Record:
    field = task.inputs[0]
    if isinstance(item, str):
        record = {field: item}
    elif too_deep(item):
        raise BadRecord("it is nested too deeply.")
    else:
        _encode_finite(item)  # its other keys are sent back, and JSON has no NaN
        record = item
    if task.schema.reads_text:
        return record
    return record | {field: _uploaded(record.get(field))}


def _uploaded(value: object) -> bytes:
    """Only ever bytes, so that no request can name a file of the server's."""
    refusal = BadRecord("an image must be its file's content in base64. Paths and URLs aren't read.")
    if not isinstance(value, str):
        raise refusal
    try:
        content = b64decode("".join(value.rpartition(";base64,")[2].split()), validate=True)
    except ValueError:
        raise refusal from None
    if len(content) > limits.IMAGE_BYTES:
        raise BadRecord(f"the image is over the limit of {limits.IMAGE_BYTES // limits.MEGABYTE} MB. Shrink it.")
    return content


def _without_uploads(outputs: list[Record], task: Task) -> Record:
    if not task.schema.reads_text:
        outputs = [{key: value for key, value in record.items() if not isinstance(value, bytes)} for record in outputs]
    return {"outputs": outputs}
