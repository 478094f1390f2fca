"""sacrebleu's metrics as counts, by the two methods that its own significance tests use."""

from collections.abc import Sequence
from typing import Any

from toolkit.data.scoring import Counts, Tally
from toolkit.io.rows import Scores


def sacrebleu_tally(name: str, metric: Any, outputs: Sequence[str], streams: Sequence[Sequence[str | None]]) -> Tally:
    def scores(totals: Counts) -> Scores:
        return {name: float(metric._compute_score_from_stats([int(totals[key]) for key in sorted(totals)]).score)}

    return Tally([dict(enumerate(counts)) for counts in metric._extract_corpus_statistics(outputs, streams)], scores)
