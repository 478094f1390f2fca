"""Image captioning."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar
from zlib import crc32

import numpy as np

from toolkit.config.defaults import Workload, epochs_for
from toolkit.config.settings import merge
from toolkit.decoding.predictor import Predictor
from toolkit.errors import Skipped, UserError
from toolkit.io.records import Schema
from toolkit.io.rows import Record, Report, Row, Scores, as_text, missing, text_field
from toolkit.text.tokenizer import Arrays, Tokenizer

from .._generation.task import GeneratingTask, Written, plain_units, with_alternatives, word_attention
from .cache import RegionCache
from .formats.captions import captions_of, is_numbered_caption
from .formats.parser import CaptionParser
from .images import open_image, pixels, scrambled
from .metric import CaptionDiagnostics, caption_scores, rouge_l
from .settings import CaptioningSettings, CaptioningState
from .shapes import drawn_sample
from .view import CaptionView

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

CAPTIONS_AT_ONCE = 5


class CaptionSchema(Schema):
    reads_text = False
    one_right_answer = False

    def other_keys(self, values: Record) -> Record:
        return {key: value for key, value in super().other_keys(values).items() if not is_numbered_caption(key)}

    def group(self, record: Record) -> str:
        return Path(record["image"]).name

    def identity(self, record: Record) -> Any:
        return [self.group(record), crc32(Path(record["image"]).read_bytes()), record["captions"]]

    def texts(self, record: Record) -> Iterable[str]:
        return list(record["captions"])

    def written(self, record: Record) -> Iterable[str]:
        return self.texts(record)


class CaptioningTask(GeneratingTask[CaptioningSettings, CaptioningState]):
    """In prediction, `image` is a path or the bytes of an image file."""

    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "image": (
            "image_path",
            "image_name",
            "file_name",
            "filename",
            "file",
            "path",
            "img",
            "photo",
            "picture",
            "image_id",
        ),
        "captions": ("caption", "text", "description", "sentences", "sentence", "comment", "alt_text"),
    }
    inputs = ("image",)
    main_metric = "cider"
    #: While a frozen CNN's head is trained, the regions of the data's images.
    cache: RegionCache | None = None

    parser = CaptionParser()
    schema_type = CaptionSchema
    validation = replace(GeneratingTask.validation, cost=0.8)
    public_set = "flickr8k"
    diagnostics = CaptionDiagnostics()
    view = CaptionView()
    settings_type = CaptioningSettings
    state_type = CaptioningState

    def configure(self, settings: Mapping[str, Any]) -> None:
        super().configure(settings)
        if self.settings.decoder.copy:
            raise UserError(
                "--decoder.copy can't work for captioning, since an image has no text to copy. Leave it out."
            )
        decoder = replace(self.settings.decoder, copy=False)
        self.settings = replace(self.settings, decoder=decoder, cnn=self.settings.cnn.chosen())

    @classmethod
    def sample(cls) -> Path:
        return drawn_sample()

    def record(self, row: Row, report: Report) -> Record:
        if (given := captions_of(row.values)) is None:
            raise missing(row.values, *(["captions"] if "image" in row.values else ["image", "captions"]))
        captions = [text for text in (as_text(one, "a caption") for one in given) if text.strip()]
        image = text_field(row.values, "image")
        if not captions or not image.strip():
            raise Skipped("the image or its caption is empty")
        if len(captions) < len(given):
            report.note("an empty caption was skipped")
        return self.input(row.values) | {"captions": captions}

    def input(self, values: Record) -> Record:
        image = values.get("image")
        if not isinstance(image, bytes):
            image = os.fspath(image) if isinstance(image, os.PathLike) else text_field(values, "image")
        if image.strip():
            open_image(image, 32)  # decoding is the only check that finds a truncated JPEG
        return self.schema.other_keys(values) | {"image": image}

    def prepare(self, records: Iterable[Record]) -> None:
        self.state.longest = max(len(text.encode()) for record in records for text in record["captions"])

    def defaults(self, workload: Workload) -> dict[str, Any]:
        small = workload.words < 30_000
        # Against the clock, larger batches leave less of the time to the optimizer.
        batch_tokens = 4400 if workload.is_timed else 2400
        own = {
            "epochs": epochs_for(workload.words, 5_000_000, 4, 20),
            "backbone": {"embedding": 128 if small else 256, "layers": 1, "vocabulary": 4000},
            "decoder": {
                "hidden": 128 if small else 256,
                "dropout": 0.25,
                "hide_previous": 0.1 if small else 0.2,
                "label_smoothing": 0.05,
            },
            # The backbone's cost grows with the regions, and nine tell it as much as 49.
            "cnn": {"grid": 3, "dropout": 0.4},
            "search": {"beam": 8, "consensus": True},
            "training": {"batch_tokens": 500 if small else batch_tokens, "weight_decay": 0.15, "average": 0.2},
        }
        sample = {"epochs": 14, "cnn": {"name": "small", "dropout": 0.0, "grid": None}, "decoder": {"dropout": 0.1}}
        return merge(own, super().defaults(workload), sample if workload.is_sample else {})

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        most = self.settings.decoder.max_target
        sized = sorted((len(tokenizer.encode_units(text)), text) for text in map(plain_units, record["captions"]))
        if sized[-1][0] > most:
            report.note(f"a caption was not trained on, as it is over --decoder.max-target ({most} pieces)")
        sized = [pair for pair in sized if pair[0] <= most]
        for start in range(0, len(sized), CAPTIONS_AT_ONCE):
            lengths, captions = zip(*sized[start : start + CAPTIONS_AT_ONCE], strict=True)
            # An image costs about as much as a caption, however few captions share it.
            yield {"image": record["image"], "captions": captions}, (lengths[-1] + 1) * max(len(lengths), 2)

    def _seen(self, images: list[Any]) -> Arrays:
        if self.cache and self.cache.holds(images):
            return {"regions": self.cache.regions(images)}
        return {"pixels": pixels(images, self.settings.cnn.side)}

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        targets = self.targets([example["captions"] for example in examples], tokenizer)
        return self._seen([example["image"] for example in examples]) | {"targets": targets}

    def head(self, backbone: "Encoder") -> "Head":
        from .head import CaptionHead

        return CaptionHead(backbone, self.settings.decoder, self.shortlist(backbone.tokenizer), self.settings.cnn)

    def write(self, records: list[Record], predictor: Predictor) -> list[Written]:
        found = [Written({"captions": [""], "score": 1.0}, []) for _ in records]
        real = [index for index, record in enumerate(records) if record["image"].strip()]
        most = min(self.settings.decoder.max_target, self.state.longest // 2 + 10)
        rows = min(self.search_rows(), 64 if self.cache else 16)
        for start in range(0, len(real), rows):
            chosen = real[start : start + rows]
            seen = self._seen([records[index]["image"] for index in chosen])
            regions = seen if "regions" in seen else predictor.backend.run("look", seen)
            generated = self.generate(regions, [[] for _ in chosen], np.full(len(chosen), most), predictor)
            for index, outputs in zip(chosen, generated, strict=True):
                ranked = [{"captions": [output.text], "score": round(output.score, 4)} for output in outputs]
                prediction = with_alternatives(ranked, self.settings.search.n_best)
                if predictor.explain:
                    prediction["attention"] = word_attention(outputs[0], None, predictor.tokenizer)
                found[index] = Written(prediction, outputs[:1])
        return found

    def qualities(self, predicted: list[Record], gold: list[Record]) -> list[float]:
        return [rouge_l(ours["captions"][0], theirs["captions"]) for ours, theirs in zip(predicted, gold, strict=True)]

    def spoiled(self, records: list[Record], random: Random) -> Iterator[Record]:
        """Only some, since each costs a pass of the CNN."""
        for record in records[::8]:
            yield record | {"image": scrambled(record["image"], self.settings.cnn.side, random)}

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return caption_scores([record["captions"][0] for record in predicted], [record["captions"] for record in gold])
