import pytest

from toolkit.distillation.choosing import label_names
from toolkit.errors import UserError

CONLL = {"big": ["PER", "LOC", "MISC"]}


def test_the_refusal_holds_a_map_that_is_then_taken():
    with pytest.raises(UserError, match=r"--label-map LOC=location,MISC=O,PER=person$"):
        label_names(CONLL, ["location", "person"], {}, True)
    given = {"LOC": "location", "MISC": "O", "PER": "person"}
    assert label_names(CONLL, ["location", "person"], given, True)["big"] == given | {"MISC": None}


@pytest.mark.parametrize(("has_gold", "misc", "fate"), [(True, None, "dropped"), (False, "MISC", "kept")])
def test_an_extra_label_is_dropped_only_where_gold_would_contradict_it(has_gold, misc, fate, capsys):
    assert label_names(CONLL, ["per", "LOC"], {}, has_gold)["big"] == {"PER": "per", "LOC": "LOC", "MISC": misc}
    said = capsys.readouterr().err
    assert "PER=per" in said
    assert f"{fate}: MISC" in said


def test_a_label_that_no_teacher_has_is_warned_of(capsys):
    users = ["PER", "LOC", "MISC", "DRUG"]
    label_names(CONLL | {"mine": ["DRUG"]}, users, {}, True)
    assert not capsys.readouterr().err
    label_names(CONLL, users, {}, True)
    assert "lacks your labels DRUG" in capsys.readouterr().err
