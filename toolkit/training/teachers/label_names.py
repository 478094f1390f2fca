"""A teacher's names for its labels, against the user's."""

from collections.abc import Mapping, Sequence

from toolkit.console import log
from toolkit.errors import UserError, choices

#: The user's name for each of a teacher's labels, or None for one that is dropped.
Names = dict[str, str | None]
_DROPPED = "O"


def label_names(
    teachers: Mapping[str, Sequence[str]], users: Sequence[str], given: Mapping[str, str], has_gold: bool
) -> dict[str, Names]:
    """For each teacher. `users` are the labels of the user's data, which without `has_gold` is only for scoring."""
    theirs = sorted({label for labels in teachers.values() for label in labels})
    for label in given:
        if not theirs:
            raise UserError("This teacher has no labels of its own for --label-map to rename. Leave it out.")
        if label not in theirs:
            raise UserError(f"--label-map names {label}, and the teacher has no such label. {choices(label, theirs)}")

    spelled = {label.casefold(): label for label in users}
    names: Names = {}
    for label in theirs:
        wanted = given.get(label, label)
        if label in given and wanted == _DROPPED:
            names[label] = None
        else:
            names[label] = wanted if wanted in users else spelled.get(wanted.casefold(), wanted)
    if recased := [f"{label}={name}" for label, name in names.items() if label not in given and name != label]:
        log.info(f"  The teacher's labels differ from yours in case, and are read as {','.join(recased)}.")

    if users and theirs:
        _settle_differences(names, users, given, has_gold, " and ".join(teachers))
    if theirs and not any(names.values()):
        raise UserError("--label-map leaves the teacher no label. Keep at least one.")
    return {teacher: {label: names[label] for label in labels} for teacher, labels in teachers.items()}


def _settle_differences(
    names: Names, users: Sequence[str], given: Mapping[str, str], has_gold: bool, teacher: str
) -> None:
    extra = [label for label, name in names.items() if name and name not in users and label not in given]
    missing = [label for label in users if label not in names.values()]
    if extra and missing:
        raise UserError(
            f"The labels of {teacher} differ from yours. Only it has {', '.join(extra)}, and only you have "
            f"{', '.join(missing)}. Say which is which, with O to drop one: --label-map "
            f"{','.join([*(f'{label}={name}' for label, name in given.items()), _guess(extra, missing)])}"
        )
    if extra:
        kept = ",".join(f"{label}={label if has_gold else _DROPPED}" for label in extra)
        fate, remedy = ("dropped", "keep") if has_gold else ("kept", "drop")
        log.warning(
            f"{teacher} has labels that your data lacks, and they are {fate}: {', '.join(extra)}. "
            f"To {remedy} them: --label-map {kept}"
        )
        if has_gold:  # the labelled records would contradict every one of them
            names.update(dict.fromkeys(extra))
    if missing:
        log.warning(
            f"{teacher} lacks your labels {', '.join(missing)}, so its text will teach that there are none. "
            "Add a model of yours that has them as another --teacher, or use --teaching.fine-tune."
        )
    if unknown := [name for label, name in names.items() if name and name not in users and label in given]:
        log.warning(f"--label-map gives labels that your data lacks: {', '.join(unknown)}.")


def _guess(extra: Sequence[str], missing: Sequence[str]) -> str:
    """A map to start from, which pairs names that begin alike."""
    by_opening = {label[:3].casefold(): label for label in missing}
    return ",".join(f"{label}={by_opening.get(label[:3].casefold(), _DROPPED)}" for label in extra)
