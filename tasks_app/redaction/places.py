"""Where a task's words are kept.

An app that keeps any has a module `redaction`, whose `find_places(subject)` yields its places.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.module_loading import module_has_submodule

from adr_site.accounts.models import User
from adr_site.accounts.roles import Area
from adr_site.apps import our_apps
from tasks_app.models import Task
from tasks_app.redaction.scrubbing import Scrubber

# Gives a field's value without what the scrubber removes.
Rewrite = Callable[[Any, Scrubber], Any]


@dataclass(frozen=True)
class Subject:
    """A task with all that belongs to it, or else an episode or a label item that has no task."""

    task: Task | None = None
    episode: UUID | None = None
    # The label set's id, and the item's number.
    item: tuple[int, int] | None = None


@dataclass(frozen=True)
class Place:
    # As people are told it, such as "an answer".
    name: str
    rows: QuerySet[Any]
    fields: Mapping[str, Rewrite] = field(default_factory=dict)
    # For text that no single field holds. It returns whether it changed any.
    rewrite_rows: Callable[[QuerySet[Any], Scrubber], bool] | None = None
    # Who may read it: a person of this area, and only the rows that `shown_to` picks.
    area: Area = Area.TASKS
    shown_to: Callable[[User], Q] = lambda _: Q()
    # Whoever cannot read such a row is warned that text may remain in it. Others are only copies.
    is_original: bool = False
    # A verdict's words would give it away to someone who is labelling blind.
    may_be_quoted: bool = True

    def scrub(self, scrub: Scrubber) -> bool:
        """Returns whether anything changed."""
        return self._rewrite(self.rows, scrub)

    def texts(self, viewer: User | None) -> list[str]:
        """Those that the viewer may read. They are exactly those that `scrub` would look at."""
        reader = Reader()
        self._rewrite(self._readable(viewer), reader)
        return list(reader.texts)

    def is_hidden_from(self, viewer: User | None) -> bool:
        """It depends on which rows there are, and never on what they say."""
        return self.is_original and self._readable(viewer).count() < self.rows.count()

    def _readable(self, viewer: User | None) -> QuerySet[Any]:
        if viewer is None:
            return self.rows
        shown = self.rows.filter(self.shown_to(viewer))
        return shown if viewer.can_use(self.area) else shown.none()

    def _rewrite(self, rows: QuerySet[Any], scrub: Scrubber) -> bool:
        has_changed = rewrite_fields(rows, self.fields, scrub)
        return bool(self.rewrite_rows and self.rewrite_rows(rows, scrub)) or has_changed


class Reader(Scrubber):
    """Changes nothing, and keeps each text that it is given."""

    def __init__(self) -> None:
        super().__init__([], b"")
        self.texts: dict[str, None] = {}

    def __call__(self, text: str) -> str:
        self.texts[text] = None
        return text


def places_of(subject: Subject) -> list[Place]:
    return [place for find in _hooks("find_places") for place in find(subject)]


def with_its_task(subject: Subject) -> Subject:
    """An episode or an item stands for its task, if it has one. Its app's `find_task` knows."""
    task = next(filter(None, (find(subject) for find in _hooks("find_task"))), None)
    return Subject(task) if task else subject


def rewrite_fields(rows: QuerySet[Any], fields: Mapping[str, Rewrite], scrub: Any) -> bool:
    table, has_changed = rows.model._base_manager, False
    for row in rows.values("pk", *fields) if fields else ():
        changes = {}
        for name, rewrite in fields.items():
            if row[name] and (new := rewrite(row[name], scrub)) != row[name]:
                limit = rows.model._meta.get_field(name).max_length
                changes[name] = new[:limit] if limit else new
        if changes:
            table.filter(pk=row["pk"]).update(**changes)
            has_changed = True
    return has_changed


def as_text(value: Any, scrub: Callable[[str], str]) -> Any:
    """For a text, or a record of ours, whose keys and numbers the code relies on."""
    if isinstance(value, dict):
        return {name: as_text(item, scrub) for name, item in value.items()}
    if isinstance(value, list):
        return [as_text(item, scrub) for item in value]
    return scrub(value) if isinstance(value, str) else value


def as_id(value: str, scrub: Scrubber) -> str:
    return scrub.id(value)


def as_texts(*names: str) -> dict[str, Rewrite]:
    return dict.fromkeys(names, as_text)


def _hooks(name: str) -> Iterator[Callable[[Subject], Any]]:
    for app in our_apps():
        if app.module and module_has_submodule(app.module, "redaction"):
            module = import_module(f"{app.name}.redaction")
            if hook := getattr(module, name, None):
                yield hook
