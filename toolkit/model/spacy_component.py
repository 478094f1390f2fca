"""`nlp.add_pipe("toolkit", config={"model": DIR})`. spaCy finds this module through its entry point."""

import io
import shutil
import weakref
import zipfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup, Token
from spacy.util import filter_spans, minibatch

from toolkit.errors import UserError
from toolkit.io.rows import Record
from toolkit.model.folder import ModelFolder, model_path
from toolkit.model.loading import load
from toolkit.model.model import Model
from toolkit.task import Categorizes

_DEFAULTS: dict[str, Any] = {
    "model": None,
    "task": None,
    "options": {},
    "split_tokens": True,
    "trust_code": False,
    "device": None,
}

Doc.set_extension("toolkit", default={}, force=True)


@Language.factory("toolkit", default_config=_DEFAULTS, assigns=["doc.ents", "doc.spans", "doc.cats"], retokenizes=True)
def make_component(
    nlp: Language,
    name: str,
    model: str | None,
    task: str | None,
    options: dict[str, Any],
    split_tokens: bool,
    trust_code: bool,
    device: str | None,
) -> "Component":
    if model is None:
        raise UserError('Name the model\'s folder: nlp.add_pipe("toolkit", config={"model": "runs/ner"})')
    return Component(name, model_path(model).absolute(), task, options, split_tokens, trust_code, device)


class Component:
    """Fills `doc._.toolkit[name]`, and `doc.spans[name]` and `doc.ents` with spans or `doc.cats` with labels."""

    def __init__(
        self,
        name: str,
        folder: Path,
        task: str | None,
        options: dict[str, Any],
        split_tokens: bool,
        trust_code: bool,
        device: str | None,
    ) -> None:
        self.name = name
        self._folder = folder
        self._task = task
        self._options = options
        self._split_tokens = split_tokens
        self._trust_code = trust_code
        self._device = device

    @cached_property
    def loaded(self) -> Model:
        """On first use: `spacy.load` makes the component before it hands over the stored copy.

        Not named `model`, which spaCy takes for a Thinc model and looks at early.
        """
        return load(self._folder, self._trust_code, self._device)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        task = self.loaded.tasks[self.loaded.head(self._task)]
        options = ({"n_best": len(task.label_names())} if isinstance(task, Categorizes) else {}) | self._options
        for batch in minibatch(docs, batch_size):
            outputs = self.loaded.predict([doc.text for doc in batch], self._task, **options)
            for doc, output in zip(batch, outputs, strict=True):
                doc._.toolkit = doc._.toolkit | {self.name: output}
                if "spans" in output:
                    self._set_spans(doc, output["spans"])
                if isinstance(task, Categorizes):
                    doc.cats |= task.categories(output)
                yield doc

    def _set_spans(self, doc: Doc, found: list[Record]) -> None:
        if self._split_tokens:
            _split_at(doc, {span[edge] for span in found for edge in ("start", "end")})
        spans = [_covering(doc, span["start"], span["end"], span["label"]) for span in found]
        scores = [span.get("score") for span in found]
        doc.spans[self.name] = SpanGroup(doc, name=self.name, attrs={"scores": scores}, spans=spans)
        # Entities can't overlap, so they are the longest of ours, and the earlier ones that are clear of them.
        ours = filter_spans(spans)
        taken = {token.i for span in ours for token in span}
        doc.ents = ours + [span for span in doc.ents if taken.isdisjoint(range(span.start, span.end))]

    def _files(self) -> dict[str, Path]:
        stored = ModelFolder(self._folder)
        return {name: stored.file(name) for name in stored.config["files"]}

    def _use(self, folder: Path) -> Self:
        self._folder = folder.absolute()
        self.loaded = load(folder, self._trust_code, self._device)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """A copy of the model, so that the pipeline can be moved."""
        if Path(path).exists() and Path(path).samefile(self._folder):
            return
        for name, file in self._files().items():
            Path(path, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, Path(path, name))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._use(Path(path))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, file in self._files().items():
                archive.writestr(zipfile.ZipInfo(name), file.read_bytes())
        return content.getvalue()

    def from_bytes(self, content: bytes, *, exclude: Iterable[str] = ()) -> Self:
        folder = Path(mkdtemp(prefix="toolkit-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            archive.extractall(folder)
        return self._use(folder)


def _covering(doc: Doc, start: int, end: int, label: str) -> Span:
    span = doc.char_span(start, end, label, alignment_mode="expand")
    assert span is not None  # expanding fails only outside the text
    return span


def _split_at(doc: Doc, edges: set[int]) -> None:
    """Split each token that has one of these offsets inside it."""
    for token in reversed(doc):  # so that the tokens still to come keep their numbers
        cuts = [offset for offset in range(1, len(token)) if token.idx + offset in edges]
        if cuts:
            _split(doc, token, cuts)


def _split(doc: Doc, token: Token, cuts: list[int]) -> None:
    """The first part takes the token's place in the parse, and the others hang from it."""
    index = token.i
    parts = [token.text[start:end] for start, end in zip([0, *cuts], [*cuts, len(token)], strict=True)]
    is_parsed = doc.has_annotation("DEP")
    has_sentences = doc.has_annotation("SENT_START")
    heads: list[Any] = [(token, 0 if is_parsed else part) for part in range(len(parts))]
    if token.head != token:
        heads[0] = token.head
    groups = {name: [(span, span.start, span.end) for span in group] for name, group in doc.spans.items()}
    with doc.retokenize() as retokenizer:
        retokenizer.split(token, parts, heads)

    # spaCy leaves the new tokens with the annotations of those that stood there, and span groups where they were.
    first = doc[index]
    for part in doc[index + 1 : index + len(parts)]:
        for name in ("tag", "pos", "morph", "ent_type", "ent_id", "ent_kb_id"):
            setattr(part, name, getattr(first, name))
        if is_parsed:
            part.dep_ = "dep"
        else:
            part.is_sent_start = False if has_sentences else None
    for name, spans in groups.items():
        for number, (span, start, end) in enumerate(spans):
            start += len(cuts) * (start > index)
            end += len(cuts) * (end > index)
            doc.spans[name][number] = Span(doc, start, end, label=span.label, kb_id=span.kb_id, span_id=span.id)
