from typing import Any

import torch
from timing import Predict, time_prediction
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

ROWS = 8
LONGEST_ANSWER = 30


def load(name: str) -> Predict:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForQuestionAnswering.from_pretrained(name).eval()

    @torch.inference_mode()
    def answer(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        questions, contexts = ([record[key] for record in records] for key in ("question", "context"))
        batch = tokenizer(questions, contexts, padding=True, truncation="only_second", return_tensors="pt")
        scores = model(batch["input_ids"], batch["attention_mask"])
        found = []
        for row, context in enumerate(contexts):
            inside = torch.tensor([part == 1 for part in batch.sequence_ids(row)])
            allowed = (inside[:, None] & inside).triu().tril(LONGEST_ANSWER)
            spans = (scores.start_logits[row, :, None] + scores.end_logits[row]).masked_fill(~allowed, -torch.inf)
            first, last = (batch.token_to_chars(row, token) for token in divmod(int(spans.argmax()), len(inside)))
            found.append({"answers": [{"text": context[first.start : last.end]}]})
        return found

    def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        # Sorted by length, so that little of its time goes to padding.
        order = sorted(range(len(records)), key=lambda index: len(records[index]["context"]))
        batches = ([records[index] for index in order[first : first + ROWS]] for first in range(0, len(order), ROWS))
        found = dict(zip(order, (one for batch in batches for one in answer(batch)), strict=True))
        return [found[index] for index in range(len(records))]

    return predict


if __name__ == "__main__":
    time_prediction(load)
