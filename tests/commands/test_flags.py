import pytest

from toolkit.commands import fit
from toolkit.commands.flags import Parser
from toolkit.commands.options import add_prediction_settings


def listed_by(configure):
    parser = Parser("toolkit", "")
    configure(parser)
    return set(parser.format_help().split())


@pytest.mark.parametrize(("group", "name"), [("spans", "terms"), ("answers", "documents")])
def test_what_a_model_cant_store_is_listed_for_prediction_alone(group, name):
    assert f"--{group}.{name}" not in listed_by(fit.configure)
    assert f"--{name}" in listed_by(add_prediction_settings)


def test_fit_lists_the_rest_of_those_groups_and_what_one_task_adds_to_a_shared_one():
    assert {"--spans.document-memory", "--answers.passages", "--search.glossary"} <= listed_by(fit.configure)
