"""The plain text of `--cloze`, and the records that a task makes up from it."""

from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

from toolkit.console import count, log
from toolkit.data.documents import document_files, read_passages
from toolkit.data.embeddings import load_vectors
from toolkit.data.files import require_file
from toolkit.data.rows import Record
from toolkit.data.splits import PLACE
from toolkit.errors import UserError
from toolkit.model.network import Network
from toolkit.teaching.contract import TAUGHT
from toolkit.text.vectors import Vectors
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job
from toolkit.training.teachers.leaks import held_out_inputs
from toolkit.training.teachers.raw_text import LEAKED, origin_of

_LABELLED_RECORDS = 20_000


class ClozeText:
    """`digest` and `left_out` are known once `records` has been read to its end."""

    def __init__(self, part: TaskDataModule, job: Job) -> None:
        self._part = part
        self._job = job
        self._head = job.heads[part.name]
        self._files = document_files(self._head.teachers.cloze)
        for file in self._files:
            require_file(file)
        self._hash = blake2b(digest_size=16)
        self.origin = origin_of(self._head.teachers.cloze)
        self.left_out: Counter[str] = Counter()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def records(self, earlier: Network | None) -> Iterator[Record]:
        part = self._part
        assert part.gold is not None
        labelled = part.gold.sample(_LABELLED_RECORDS)
        records = part.teaching.cloze(self._paragraphs(), labelled, self._vectors(earlier), self._job.run.seed)
        log.info(f"{part.name}: making up questions from {self.origin}.")
        made = 0
        for made, record in enumerate(records, 1):
            yield record | {TAUGHT: None, PLACE: f"{self.origin}, made-up question {made}"}
        if self.left_out:
            log.info(f"  left out: {count(self.left_out[LEAKED], 'paragraph')} {LEAKED}")
        if not made:
            raise UserError(f"{self.origin} holds no sentence to make a question from. Give --cloze running text.")

    def _vectors(self, earlier: Network | None) -> Vectors | None:
        run = self._job.run
        if earlier:
            return next(iter(earlier.backbone.tokenizer.vectors), None)
        return load_vectors(run.embeddings[0], run.embeddings_limit, ()) if run.embeddings else None

    def _paragraphs(self) -> Iterator[str]:
        held = held_out_inputs(self._part)
        for file in self._files:
            for text in self._texts(file):
                if text in held:
                    self.left_out[LEAKED] += 1
                else:
                    self._hash.update(text.encode())
                    yield text

    def _texts(self, file: Path) -> Iterator[str]:
        passages = read_passages(file, self._head.teachers.unit or "paragraph", self._head.data.encoding)
        return (passage.text for passage in passages if passage.text.strip())
