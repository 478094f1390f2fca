"""What makes two labelled spans the same."""

from toolkit.data.rows import Record


def span_set(record: Record) -> set[tuple[int, int, str]]:
    return {(span["start"], span["end"], span["label"]) for span in record["spans"]}
