"""The settings that belong to no one task."""

from dataclasses import dataclass
from typing import Any, Literal

from toolkit.config.settings import setting

CellKind = Literal["gru", "gru-bahdanau", "lstm", "rnn"]


@dataclass(frozen=True)
class BackboneSettings:
    """The shared encoder."""

    cell: CellKind = setting("gru", "the recurrent cell")
    hidden: int = setting(128, "width of each direction's state", ge=1, le=4096)
    layers: int = setting(2, "recurrent layers", ge=1, le=16)
    bidirectional: bool = setting(True, "read the text in both directions")
    attention: Literal["dot", "none"] = setting("dot", "the residual attention layer over the states")
    pooled_layer: bool = setting(False, "pass the pooled vector through a linear layer, as sentence vectors need")
    embedding: int = setting(128, "width of the embedded input", ge=1, le=4096)
    vocabulary: int = setting(6000, "most pieces that the tokenizer may learn", ge=260, le=200_000)
    piece_count: int | None = setting(
        None, "times that a piece must occur to be learned; by default it must be in 5 records, for privacy", ge=1
    )
    splitter: int = setting(2, "2 cuts words at digits and particles, and 1 doesn't", ge=1, le=2)
    fold: bool = setting(True, "read ligatures, full-width letters, soft hyphens and the like as plain text")
    word_features: bool = setting(True, "add each word's shape, prefixes and suffixes to the input")
    dropout: float = setting(0.2, "dropout between layers", ge=0, lt=1)
    vector_dropout: float = setting(0.25, "dropout on pretrained vectors", ge=0, lt=1)


@dataclass(frozen=True)
class TrainingSettings:
    """The optimizer, its schedule and validation."""

    optimizer: Literal["muon", "muon-heads", "adamw"] = setting(
        "muon", "Muon updates the weight matrices, or only the heads', and AdamW the rest"
    )
    learning_rate: float = setting(0.004, "the peak learning rate", gt=0)
    backbone_rate: float = setting(1.0, "the backbone's learning rate, as a share of the heads'", gt=0)
    warmup: float = setting(0.03, "share of the run in which the learning rate rises", ge=0, lt=1)
    weight_decay: float = setting(0.05, "decoupled weight decay", ge=0)
    clip: float = setting(1.0, "largest norm of a step's gradient", gt=0)
    average: float = setting(0.1, "share of the steps so far that the averaged weights span; 0 for none", ge=0, lt=1)
    batch_tokens: int | None = setting(None, "tokens in a batch; by default, what suits the task and data", ge=1)
    patience: int = setting(12, "stop after this many validations without a better score; 0 for never", ge=0)
    validate_every: int | None = setting(None, "steps between validations; by default, about an epoch", ge=1)
    checkpoint_minutes: float = setting(2.0, "longest time between checkpoints", ge=0)
    size_power: float = setting(0.5, "with several tasks, each is sampled by its size to this power", ge=0, le=1)
    precision: Literal["auto", "bf16", "fp32"] = setting("auto", "auto is bf16 where the hardware has it")
    tensorboard: bool = setting(False, "write TensorBoard logs beside the CSV ones")


@dataclass(frozen=True)
class ReadOptions:
    """How files are read."""

    columns: dict[str, str] = setting(
        {}, "which column, key or file suffix fills a field: source=en,target=de", is_usual=True
    )
    images: str | None = setting(None, "the folder that holds the images", is_usual=True, is_path=True)
    encoding: str = setting("utf-8", "the files' encoding", is_usual=True)
    skip_bad: bool = setting(False, "list and skip bad records rather than stop", is_usual=True)


@dataclass(frozen=True)
class DataOptions(ReadOptions):
    """Where a task's data is. With none of these, it is the built-in sample."""

    train: list[str] = setting([], "training files", is_usual=True, is_path=True)
    val: list[str] = setting(
        [], "validation files; by default a part of train is held out", is_usual=True, is_path=True
    )
    test: list[str] = setting([], "test files", is_usual=True, is_path=True)
    data: str | None = setting(
        None, "a folder with the usual split names, a known set's name, or hf:ID", is_usual=True, is_path=True
    )
    val_fraction: float | None = setting(None, "share to hold out for validation: 0.1, up to 2,000 records", gt=0, lt=1)
    test_fraction: float = setting(0.0, "share of train to hold out as a test part", is_usual=True, ge=0, lt=1)
    terms: Any = setting(
        None, "taggers: a table of terms and their labels, or one term a line", is_usual=True, is_path=True
    )
    patterns: Any = setting(
        None, "taggers: email,phone,iban,card,url,ip, or tables of expression and label", is_path=True
    )
    labels: Any = setting(
        None, "the labels wanted: names with commas, or a file with descriptions", is_path=True, is_usual=True
    )
    split_by: str | None = setting(None, "records that agree in this key are held out together")


@dataclass(frozen=True)
class TeacherOptions:
    """Unlabelled inputs, and what labels them."""

    text: list[str] = setting(
        [],
        "unlabelled inputs to learn from too: files or folders, as `predict` reads them",
        is_usual=True,
        is_path=True,
    )
    teacher: list[str] = setting(
        [], "what labels --text: Hub models, model folders, or a language model's URL", is_usual=True, is_path=True
    )
    label_map: dict[str, str] = setting({}, "your names for a teacher's labels, or O to drop one: PER=person,MISC=O")
    cloze: list[str] = setting(
        [], "qa: plain text to make up more questions from, in files or folders", is_usual=True, is_path=True
    )
    unit: Literal["document", "paragraph", "line"] | None = setting(None, "what one input of --text or --cloze is")
    text_columns: dict[str, str] = setting({}, "as --columns, for a table of --text whose names differ")

    @property
    def has_language_model(self) -> bool:
        return any("://" in name for name in self.teacher)


@dataclass(frozen=True)
class DistillationSettings:
    """How a teacher is made, and how much it counts."""

    gold_weight: int | None = setting(None, "times that a labelled record is seen for each of the teacher's", ge=1)
    temperature: float = setting(1.0, "above 1 softens the teacher's probabilities, and below 1 sharpens them", ge=0.1)
    members: int | None = setting(None, "self-training: models that label together; 3 on small data", ge=1, le=32)
    fine_tune: bool = setting(False, "fine-tune a Hub teacher on your labels even if it already does the task")
    epochs: int | None = setting(None, "passes over your labels in fine-tuning; by default what suits them", ge=1)
    learning_rate: float = setting(5e-5, "the peak learning rate of fine-tuning", gt=0)
    split_hyphens: bool = setting(False, "a Hub tagger was trained on words that are cut at hyphens, as in OntoNotes")
    prompt: str | None = setting(None, "a language model's further instructions, or a Hub generator's prefix")
    beam: int | None = setting(None, "a generating teacher's beam; by default its own", ge=1, le=64)
    model: str | None = setting(None, "the name of the language model at the URL of --teacher", is_usual=True)
    max_requests: int | None = setting(None, "the most inputs to send to a language model", ge=1)
    parallel: int = setting(8, "requests to a language model at a time", ge=1, le=256)
    output: str | None = setting(None, "a JSON Lines file for the records that the teacher labelled")


@dataclass(frozen=True)
class RunOptions:
    """One training run."""

    out: str | None = setting(None, "the model folder; by default a new one under runs/", is_usual=True)
    overwrite: bool = setting(False, "replace the model in --out", is_usual=True)
    resume: bool = setting(False, "go on with the run in --out", is_usual=True)
    epochs: int | None = setting(None, "passes over the data; by default, what suits its size", is_usual=True, ge=1)
    minutes: float | None = setting(
        None, "training time, a teacher's included; the schedule is fitted to it", is_usual=True, gt=0
    )
    embeddings: list[str] = setting(
        [], "pretrained vectors: Hub models, or GloVe, word2vec or fastText text files", is_path=True
    )
    embeddings_limit: int = setting(200_000, "words to keep from a vector file, beside the training data's", ge=1)
    init: str | None = setting(
        None, "what to start from: auto (the default), en, multi, none, or a model folder", is_usual=True, is_path=True
    )
    freeze: bool = setting(False, "with --init, leave the backbone as it is and keep the other heads")
    skip_test: bool = setting(False, "score the validation split only, while settings are still being chosen")
    seed: int = setting(0, "seed of every random choice", is_usual=True, ge=0, lt=2**32)
    trust_code: bool = setting(False, "import the task modules that the --init model names")
