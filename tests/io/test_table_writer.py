"""Tables of predictions hold what their records hold, in a size that grows in line with them."""

import os
import subprocess
import sys

import pandas
import pytest
from helpers import environment, read
from pyarrow import parquet

from toolkit import UserError
from toolkit.io.table_writer import table_rows, write_table


def tagged(sentences, line_break=" "):
    sentence = f"She flew to Oslo.{line_break}"
    starts = [number * len(sentence) + 12 for number in range(sentences)]
    spans = [{"start": start, "end": start + 4, "label": "LOC", "text": "Oslo"} for start in starts]
    return {"id": str(sentences), "text": sentence * sentences, "spans": spans}


def test_a_long_text_stands_once_and_the_table_reads_back(tmp_path):
    sizes = []
    for sentences in (500, 5000):
        records = [tagged(2), tagged(sentences), tagged(3)]
        write_table(table_rows(records), str(tmp_path / "a.csv"))
        sizes.append((tmp_path / "a.csv").stat().st_size)
        assert read("ner", tmp_path / "a.csv") == records
    assert sizes[1] < 12 * sizes[0] < 1_000_000


def test_a_workbook_keeps_the_carriage_returns_that_its_offsets_count(tmp_path):
    record = tagged(3, "\r\n")
    write_table(table_rows([record]), str(tmp_path / "a.xlsx"))
    assert [row.text[row.start : row.end] for row in pandas.read_excel(tmp_path / "a.xlsx").itertuples()] == [
        "Oslo"
    ] * 3
    assert read("ner", tmp_path / "a.xlsx") == [record]


def test_parquet_rounds_no_number(tmp_path):
    large = 2**53 + 1
    write_table([{"mixed": large, "whole": large}, {"mixed": 0.5, "whole": None}], str(tmp_path / "a.parquet"))
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == {
        "mixed": [str(large), "0.5"],
        "whole": [large, None],
    }


def test_more_columns_than_a_sheet_holds_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"20,000 columns.*\.csv"):
        write_table([dict.fromkeys(map(str, range(20_000)), 1)], str(tmp_path / "a.xlsx"))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("rows", [1, 200])  # the archive is too large, or its sheet is already
def test_a_workbook_that_does_not_fit_the_disk_gives_one_error(tmp_path, rows):
    script = f"""
import resource
from toolkit.io.table_writer import write_table
from toolkit.errors import UserError
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
try:
    write_table([{{"a": 1}}] * {rows}, "a.xlsx")
except (OSError, UserError):
    print("refused")
"""
    done = subprocess.run(
        [sys.executable, "-Bc", script], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("refused\n", "", [])
