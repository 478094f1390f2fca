"""A language model as the teacher: one request for each input, so that a text can spoil no label but its own."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain, islice
from random import Random
from statistics import fmean

from toolkit.console import count, log
from toolkit.data.splits import stable_hash
from toolkit.distillation.budget import Stage
from toolkit.distillation.chat import Chat, Request
from toolkit.distillation.choosing import Student
from toolkit.distillation.labeller import PseudoLabel
from toolkit.distillation.prompt import BadReply, Prompt
from toolkit.distillation.raw_inputs import RawInputs
from toolkit.distillation.teachers import TeacherScore
from toolkit.errors import UserError, shorten
from toolkit.io.label_lists import read_labels
from toolkit.io.rows import Record
from toolkit.task import HasLabels

# The user's records in a prompt: at least so many, and more while a label has none.
_EXAMPLES = 3
_MOST_EXAMPLES = 8
_LONGEST_EXAMPLE = 2000
# The teacher is scored on at most so many records, and with at most this share of the requests and of the time.
_SCORED = 500
_SCORING_SHARE = 0.2
_BYTES_PER_TOKEN = 4
# If so many replies are all bad, the others would be too.
_HOPELESS = 30


class LanguageModel:
    """`seconds` limits its work."""

    def __init__(self, student: Student, raw: RawInputs, seconds: float | None) -> None:
        settings = student.settings
        assert settings.model
        self._student = student
        self._raw = raw
        self._seconds = seconds
        self._chat = Chat(student.teachers.teacher[0], settings.model, settings.parallel)
        labelled = chain.from_iterable(student.splits.parts.values())
        examples = _examples(student)
        prompts = student.distillation.prompts(_labels(student), labelled, bool(examples or settings.prompt))
        self._openings = {prompt: prompt.opening(examples, settings.prompt) for prompt in prompts}
        self._schemas = {prompt: prompt.answer_type.model_json_schema() for prompt in prompts}
        self._times: list[float] = []

    def work(self) -> tuple[list[PseudoLabel], TeacherScore]:
        """The pseudo-labels of the first raw inputs, as many as the limits allow. A bad reply's has a `problem`."""
        student = self._student
        gold = list(student.scored_split or ())
        allowed = student.settings.max_requests or float("inf")
        rows = Random(0).sample(range(len(gold)), int(min(len(gold), _SCORED, _SCORING_SHARE * allowed)))
        scored = [student.task.input(gold[row]) for row in rows]
        inputs = list(islice(self._raw.store, int(min(len(self._raw.store), allowed - len(rows)))))
        self._announce(scored, inputs)

        answered = self._labelled(scored, "scoring the teacher", _SCORING_SHARE)
        pseudo_labels = self._labelled(inputs, "labelling", 1 - _SCORING_SHARE if rows else 1)
        self._chat.cache.tidy()
        if len(pseudo_labels) < len(self._raw.store):
            limit = "--minutes" if len(pseudo_labels) < len(inputs) else "--teaching.max-requests"
            log.warning(
                f"Within {limit}, the teacher labelled {len(pseudo_labels):,} of {len(self._raw.store):,} inputs. "
                "The others are left out."
            )
        self._raw.left_out |= Counter(own["problem"] for own in pseudo_labels if "problem" in own)

        speed = student.settings.parallel / max(fmean(self._times or [1]), 1e-6)
        rows = rows[: len(answered)]
        pairs = zip(scored, answered, strict=False)
        predicted = [given | self._prompt(given).nothing | own for given, own in pairs]
        scores = student.task.score(predicted, [gold[row] for row in rows]) if rows else None
        return pseudo_labels, TeacherScore(speed, scores, rows)

    def _prompt(self, given: Record) -> Prompt:
        return next(prompt for prompt in self._openings if given.keys() >= set(prompt.inputs))

    def _request(self, given: Record) -> Request:
        prompt = self._prompt(given)
        return Request([*self._openings[prompt], prompt.question(given)], self._schemas[prompt])

    def _announce(self, scored: list[Record], inputs: list[Record]) -> None:
        new = (request for request in map(self._request, [*scored, *inputs]) if request not in self._chat)
        sizes = [sum(len(message["content"].encode()) for message in request.messages) for request in new]
        cached = len(scored) + len(inputs) - len(sizes)
        log.info(
            f"Sending {count(len(sizes), 'request')} to {self._chat.host}, of about {sum(sizes) // _BYTES_PER_TOKEN:,} "
            f"tokens in all, for {count(len(inputs), 'input')} to label and {len(scored):,} to score the teacher on."
            + (f" {cached:,} replies are in the cache already." if cached else "")
        )

    def _labelled(self, inputs: Sequence[Record], title: str, share: float) -> list[PseudoLabel]:
        """With a time limit, each run with that limit gets as many, so that one can be resumed."""
        seconds = self._seconds and share * self._seconds
        note = f"within-{seconds}-{stable_hash(str([self._request(given).key for given in inputs])) % 2**64:x}"
        earlier = self._chat.cache.recall(note)
        inputs = inputs[:earlier]
        pseudo_labels = []
        with Stage(title, None if earlier else seconds) as stage, closing(self._answers(inputs)) as answers:
            for pseudo_label in answers:
                pseudo_labels.append(pseudo_label)
                if stage.advance(len(pseudo_labels) / len(inputs)) >= 1:
                    break
        if seconds:
            self._chat.cache.note(note, len(pseudo_labels))
        return pseudo_labels

    def _answers(self, inputs: Sequence[Record]) -> Generator[PseudoLabel, None, None]:
        good = 0
        with closing(self._chat.replies(map(self._request, inputs))) as replies:
            for number, (given, reply) in enumerate(zip(inputs, replies, strict=True), 1):
                self._times += [reply.seconds] if reply.seconds else []
                try:
                    if reply.problem:
                        raise BadReply(reply.problem)
                    pseudo_label = self._prompt(given).read(given, reply.text)
                    good += 1
                except BadReply as error:
                    pseudo_label = {"problem": str(error)}
                if number == _HOPELESS and not good:
                    raise UserError(
                        f"None of the first {number} replies of {self._student.settings.model} was of use. The last "
                        f"was {shorten(reply.text, 200)}: {pseudo_label['problem']}. Give a larger --teaching.model."
                    )
                yield pseudo_label


def _labels(student: Student) -> dict[str, str]:
    """Those of `--labels`, and of the user's training records."""
    task = student.task
    if not isinstance(task, HasLabels):
        return {}
    described = {} if student.data.labels is None else read_labels(student.data.labels, student.data.encoding)
    known = {label.casefold(): label for label in task.label_names()}
    labels = dict.fromkeys(task.label_names(), "")
    labels |= {name if name in labels else known.get(name.casefold(), name): own for name, own in described.items()}
    if not labels:
        raise UserError("The teacher must be told what to find. Give --labels, as in --labels PERSON,DRUG.")
    return labels


def _examples(student: Student) -> list[Record]:
    """From the train split alone, in an order that other records don't change, so that the prompt seldom does."""
    schema = student.task.schema
    short = (record for record in student.splits.gold or () if sum(map(len, schema.texts(record))) <= _LONGEST_EXAMPLE)
    records = sorted(short, key=lambda record: stable_hash(schema.group(record)))
    chosen: list[Record] = []
    seen: set[str] = set()
    for record in records:
        if len(chosen) < _MOST_EXAMPLES and not seen.issuperset(schema.labels(record)):
            seen.update(schema.labels(record))
            chosen.append(record)
    others = (record for record in records if record not in chosen)
    return chosen + list(islice(others, max(_EXAMPLES - len(chosen), 1)))
