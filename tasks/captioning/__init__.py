"""Image captioning."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from zlib import crc32

import numpy as np

from toolkit.data.files import suffix
from toolkit.data.rows import Fields, Record, Report, Row, as_text, missing, text_field
from toolkit.data.sources import IMAGE_SUFFIXES, Source
from toolkit.data.tokenizer import Arrays, Tokenizer
from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.generation.attention import word_attention
from toolkit.generation.task import GeneratingTask, plain_units, with_alternatives
from toolkit.settings import ReadOptions
from toolkit.task import Predictor, Scores, epochs_for
from toolkit.views import drawings

from .cache import RegionCache
from .drawing import drawn_sample
from .formats import caption_rows, captions_of, gathered, is_numbered_caption, located
from .images import open_image, pixels, stored_image
from .metric import caption_scores
from .settings import CnnSettings

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head

    from .datamodule import CaptioningDataModule

__all__ = ["CaptioningTask"]

CAPTIONS_AT_ONCE = 5


class CaptioningTask(GeneratingTask):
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
    groups: ClassVar[Mapping[str, type]] = {**GeneratingTask.groups, "cnn": CnnSettings}
    reads_text = False
    main_metric = "cider"
    public_set = "flickr8k"
    validation_cost = 0.8
    #: While a frozen CNN's head is trained, the regions of the data's images.
    cache: RegionCache | None = None

    def configure(self, settings: Mapping[str, Any]) -> None:
        super().configure(settings)
        if self.settings["decoder"].copy:
            raise UserError(
                "--decoder.copy can't work for captioning, since an image has no text to copy. Leave it out."
            )
        self.settings["decoder"] = replace(self.settings["decoder"], copy=False)

    @classmethod
    def sample(cls) -> Path:
        return drawn_sample()

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        rows = (row for path in source.paths for row in caption_rows(path, options.encoding, fields))
        for row in gathered(rows, fields):
            key = fields.find(tuple(row.values)).get("image")
            if key and isinstance(row.values[key], str) and row.values[key].strip():
                row.values[key] = located(row.values[key], row.path, options.images)
            yield row

    def named(self, values: Record, fields: Fields) -> Record:
        values = fields.rename(values)
        if isinstance(image := values.get("image"), dict):  # the Hub's image column
            content = image.get("bytes")
            values["image"] = str(stored_image(content)) if isinstance(content, bytes) else image.get("path")
        return values

    def other_keys(self, values: Record) -> Record:
        return {key: value for key, value in super().other_keys(values).items() if not is_numbered_caption(key)}

    def record(self, row: Row, report: Report) -> Record:
        if (given := captions_of(row.values)) is None:
            raise missing(row.values, *(["captions"] if "image" in row.values else ["image", "captions"]))
        captions = [text for text in (as_text(one, "a caption") for one in given) if text.strip()]
        image = text_field(row.values, "image")
        if not captions or not image.strip():
            raise Skipped("the image or its caption is empty")
        if image.endswith("2258277193_586949ec62.jpg.1"):
            raise Skipped("Flickr8k has captions of an image that it doesn't hold")
        if len(captions) < len(given):
            report.note("an empty caption was skipped")
        return self.input(row.values) | {"captions": captions}

    def input(self, values: Record) -> Record:
        image = values.get("image")
        if not isinstance(image, bytes):
            image = os.fspath(image) if isinstance(image, os.PathLike) else text_field(values, "image")
        if image.strip():
            open_image(image, 32)  # decoding is the only check that finds a truncated JPEG
        return self.other_keys(values) | {"image": image}

    def expand(self, argument: str) -> Iterable[str]:
        if not argument or not Path(argument).is_dir():
            return [argument]
        found = [str(p) for p in sorted(Path(argument).iterdir()) if suffix(p) in IMAGE_SUFFIXES and p.name[0] != "."]
        if not found:
            raise BadRecord(f"the folder {argument} holds no images. Name one that does.")
        return found

    def line(self, text: str, path: Path, options: ReadOptions) -> str:
        return located(text, path, options.images) if text.strip() else text

    def relocate(self, record: Record, folder: Path) -> Record:
        if not record["image"] or Path(record["image"]).is_absolute():
            return record
        image = Path(record["image"]).resolve()
        # Windows has no relative path from one drive to another.
        same_drive = image.drive == folder.resolve().drive
        return record | {"image": Path(os.path.relpath(image, folder.resolve()) if same_drive else image).as_posix()}

    def group(self, record: Record) -> str:
        return Path(record["image"]).name

    def identity(self, record: Record) -> Any:
        return [self.group(record), crc32(Path(record["image"]).read_bytes()), record["captions"]]

    def texts(self, record: Record) -> Iterable[str]:
        return list(record["captions"])

    def written(self, record: Record) -> Iterable[str]:
        return self.texts(record)

    def prepare(self, records: Iterable[Record]) -> None:
        self.state["longest"] = max(len(text.encode()) for record in records for text in record["captions"])

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        small = words < 30_000
        return {
            "epochs": epochs_for(words, 5_000_000, 4, 20),
            "backbone": {"embedding": 128 if small else 256, "layers": 1, "vocabulary": 4000},
            "decoder": {
                "hidden": 128 if small else 256,
                "dropout": 0.25,
                "hide_previous": 0.1,
                "label_smoothing": 0.05,
            },
            "cnn": {"whole_image": True},
            "search": {"beam": 3},
            "training": {"batch_tokens": 500 if small else 2400},
        }

    def sample_defaults(self) -> dict[str, Any]:
        return {"epochs": 14, "cnn": {"name": "small", "dropout": 0.0}, "decoder": {"dropout": 0.1}}

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        most = self.settings["decoder"].max_target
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
        return {"pixels": pixels(images, self.settings["cnn"].side)}

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        targets = self.targets([example["captions"] for example in examples], tokenizer)
        return self._seen([example["image"] for example in examples]) | {"targets": targets}

    def head(self, backbone: "Backbone") -> "Head":
        from .head import CaptionHead

        return CaptionHead(backbone, self.settings["decoder"], self.writable(backbone.tokenizer), self.settings["cnn"])

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        predictions: list[Record] = [{"captions": [""], "score": 1.0} for _ in records]
        real = [index for index, record in enumerate(records) if record["image"].strip()]
        most = min(self.settings["decoder"].max_target, self.state["longest"] // 2 + 10)
        rows = min(self.search_rows(), 64 if self.cache else 16)
        for start in range(0, len(real), rows):
            chosen = real[start : start + rows]
            seen = self._seen([records[index]["image"] for index in chosen])
            regions = seen if "regions" in seen else predictor.runner.run("look", seen)
            for index, outputs in zip(
                chosen, self.generate(regions, np.full(len(chosen), most), predictor), strict=True
            ):
                ranked = [{"captions": [output.text], "score": round(output.score, 4)} for output in outputs]
                predictions[index] = with_alternatives(ranked, self.settings["search"].n_best)
                if predictor.explain:
                    predictions[index]["attention"] = word_attention(outputs[0], None, predictor.tokenizer)
        return predictions

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return caption_scores([record["captions"][0] for record in predicted], [record["captions"] for record in gold])

    def wrongness(self, predicted: Record, gold: Record) -> float:
        return 100 - self.score([predicted], [gold])["rougeL"]

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        common = Counter(text for record in train for text in record["captions"]).most_common(1)[0][0]
        return "commonest caption", [{"captions": [common]}] * len(records)

    def draw(self, record: Record) -> str:
        if not record["image"].strip():
            return drawings.paragraph("No image.", "note")
        attention, image = record.get("attention", {}), open_image(record["image"], 320)
        looks = drawings.looks(image, attention.get("target", []), attention.get("weights", []))
        return drawings.lead(record["captions"][0], record["score"]) + looks

    def plain_text(self, record: Record) -> str:
        return str(record["captions"][0])

    def display(self, record: Record) -> list[tuple[str, str]]:
        others = (f"\n  or: {other['captions'][0]}" for other in record.get("alternatives", []))
        return [(f"{record['image']}: {record['captions'][0]}{''.join(others)}", "")]

    def data_module(self) -> type["CaptioningDataModule"]:
        from .datamodule import CaptioningDataModule

        return CaptioningDataModule
