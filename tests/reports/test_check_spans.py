import json

from helpers import write_jsonl


def checked(cli, tmp_path, records, *flags):
    path = write_jsonl(tmp_path / "a.jsonl", records)
    return json.loads(cli("check", "--task", "ner", "--train", path, "--val", path, "--json", *flags).out)["ner"]


def test_spans_that_nest_or_end_inside_a_word_are_counted(cli, tmp_path):
    spans = [[0, 12, "ORG"], [8, 12, "LOC"], [13, 15, "N"], [18, 22, "LOC"]]
    records = [{"text": "Bank of Oslo 20mg Oslofjord", "spans": spans}]
    report = checked(cli, tmp_path, records)
    assert report["splits"]["train"]["spans"] == {
        "total": 4,
        "nested": 1,
        "inexpressible": 1,
        "inexpressible_percent": 25,
    }
    finding = next(one for one in report["findings"] if one["kind"] == "inexpressible spans")
    assert finding["example"] == "'Oslo' in 'Oslofjord'"
    coarse = checked(cli, tmp_path, records, "--backbone.splitter", "1")
    assert coarse["splits"]["train"]["spans"]["inexpressible"] == 2
