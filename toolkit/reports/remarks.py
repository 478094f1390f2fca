"""What `predict` ends by saying of its outputs."""

from toolkit.console import count, log
from toolkit.io.rows import Record
from toolkit.task import KnowsItsField, Task


class Remarks:
    """`noun` is what was predicted on, such as an input or a sentence."""

    def __init__(self, task: Task, noun: str) -> None:
        self._is_unlike_training = task.is_unlike_training if isinstance(task, KnowsItsField) else None
        self._noun = noun
        self._judged = self._unlike = self._doubtful = self._truncated = 0

    def note(self, record: Record, prediction: Record) -> None:
        self._truncated += "truncated" in prediction
        # A text with nothing to translate scores 1, and says nothing of the model.
        if self._is_unlike_training and prediction.get("score", 1) < 1:
            self._judged += 1
            self._unlike += self._is_unlike_training(record | prediction)
            self._doubtful += "doubtful" in prediction

    def say(self, min_score: float | None) -> None:
        if self._truncated:
            cut = count(self._truncated, self._noun)
            log.warning(f'{cut} ran past what the model reads. Their records say "truncated": true.')
        if 2 * self._unlike > self._judged:
            share = f"{self._unlike:,} of {count(self._judged, self._noun)}"
            log.warning(
                f"Most of this input is unlike the training data ({share}), so expect mistakes. "
                "Train on data like it, and use --min-score to find the worst outputs."
            )
        if min_score and self._is_unlike_training:
            log.warning(f"Doubtful, with a score below {min_score:g}: {count(self._doubtful, self._noun)}.")
