"""Finding the earlier task that a question repeats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from adr_site.db.bulk import in_chunks, insert_rows
from tasks_app.flags.similarity import Words, likeness, lookup_keys, telling_words
from tasks_app.models import Flag, FlagKind, QuestionKey, Task, Version

# A key that many questions share says little, and trying them all would take quadratic time.
_TASKS_A_KEY = 6


@dataclass(frozen=True)
class Question:
    words: Words
    keys: list[int]

    @classmethod
    def of(cls, text: str) -> "Question":
        words = telling_words(text)
        return cls(words, lookup_keys(words))


def index_questions(versions: Sequence[tuple[Version, Question]], batch_id: int) -> list[Flag]:
    """Make one import's questions findable, and return unsaved flags for those that repeat one.

    A private import's questions are compared with the team's, but nobody else's with them.
    """
    tasks_of_key = _tasks_of_keys({key for _, asked in versions for key in asked.keys}, batch_id)
    known = _known({pk for pks in tasks_of_key.values() for pk in pks})
    flags, rows = [], []
    for version, asked in versions:
        others = sorted({pk for key in asked.keys for pk in tasks_of_key[key] if pk in known})
        scores = [likeness(asked.words, known[pk][1]) for pk in others]
        if any(scores):
            twin = others[scores.index(max(scores))]
            flags.append(_flag(version, twin, known[twin][0]))
        known[version.task_id] = (version.task.key, asked.words)
        for key in asked.keys:
            if len(tasks_of_key[key]) < _TASKS_A_KEY:
                tasks_of_key[key].append(version.task_id)
                rows.append((version.task_id, key))
    insert_rows(QuestionKey, ("task_id", "key"), rows)
    return flags


def reindex_question(version: Version) -> list[Flag]:
    """The same for a changed question. Tasks that no longer repeat it lose their flag."""
    task, asked = version.task, Question.of(version.question)
    QuestionKey.objects.filter(task=task).delete()
    repeats = Flag.objects.filter(twin=task).values_list("pk", "version__task", "version__question")
    still_repeating, stale = set(), []
    for flag_id, task_id, question in repeats:
        if likeness(asked.words, telling_words(question)):
            still_repeating.add(task_id)
        else:
            stale.append(flag_id)
    for chunk in in_chunks(stale):
        Flag.objects.filter(pk__in=chunk).delete()
    flags = index_questions([(version, asked)], task.batch_id)
    return [flag for flag in flags if flag.twin_id not in still_repeating]


def twin_message(twin_key: str) -> str:
    return f"Nearly the same question as task {twin_key}."


def _tasks_of_keys(keys: set[int], batch_id: int) -> defaultdict[int, list[int]]:
    visible = Q(task__batch__is_private=False) | Q(task__batch=batch_id)
    tasks = defaultdict(list)
    for chunk in in_chunks(keys):
        for key, pk in QuestionKey.objects.filter(visible, key__in=chunk).values_list(
            "key", "task"
        ):
            tasks[key].append(pk)
    return tasks


def _known(pks: set[int]) -> dict[int, tuple[str, Words]]:
    rows = Task.objects.values_list("pk", "key", "current__question")
    return {
        pk: (key, telling_words(question))
        for chunk in in_chunks(pks)
        for pk, key, question in rows.filter(pk__in=chunk)
    }


def _flag(version: Version, twin_id: int, twin_key: str) -> Flag:
    message = twin_message(twin_key)
    return Flag(version=version, kind=FlagKind.NEAR_DUPLICATE, message=message, twin_id=twin_id)
