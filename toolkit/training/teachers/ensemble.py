"""One teacher or several, as one that speaks the user's labels."""

from collections.abc import Sequence
from typing import Any

from toolkit.data.rows import Record
from toolkit.teaching.contract import Lesson, Teacher, Teaching
from toolkit.training.teachers.choosing import Choice


class Ensemble(Teacher):
    def __init__(
        self, members: Sequence[Teacher], chosen: Sequence[Choice], teaching: Teaching[Any], conventions: dict[str, Any]
    ) -> None:
        self._conventions = conventions
        self._members = members
        self._names = [choice.names or {label: label for label in choice.labels} for choice in chosen]
        self._teaching = teaching
        self.chunk_characters = min(member.chunk_characters for member in members)

    def lessons(self, inputs: list[Record]) -> list[Lesson]:
        by_member = [
            [self._teaching.renamed(lesson, names) for lesson in member.lessons(inputs)]
            for member, names in zip(self._members, self._names, strict=True)
        ]
        labels = [set(filter(None, names.values())) for names in self._names]
        lessons = []
        for given, *own in zip(inputs, *by_member, strict=True):
            lesson = self._teaching.combined(given, own, labels) if len(own) > 1 else own[0]
            lessons.append(self._teaching.conformed(given, lesson, self._conventions))
        return lessons

    def predict(self, inputs: list[Record]) -> list[Record]:
        if len(self._members) > 1:
            return self.lessons(inputs)
        renamed = (self._teaching.renamed(predicted, self._names[0]) for predicted in self._members[0].predict(inputs))
        return [self._teaching.conformed(*pair, self._conventions) for pair in zip(inputs, renamed, strict=True)]
