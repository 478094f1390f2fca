import json

from helpers import sample, write_jsonl

from toolkit.text.language import looks_english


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


def test_the_english_backbone_is_suggested_for_english_alone(cli, tmp_path):
    assert "--init en" in checked(cli, tmp_path, sample("ner"))["advice"][0]
    assert not checked(cli, tmp_path, [{"text": "Was ist in Oslo an der Tür?", "spans": [[11, 15, "LOC"]]}])["advice"]


def test_looks_english():
    pairs = sample("translation")
    assert looks_english(pair["source"] for pair in pairs)
    assert not looks_english(pair["target"] for pair in pairs)
    assert not looks_english(["Het is een dag of wat, en we had het over was.", "我在北京"])
    assert not looks_english([])
