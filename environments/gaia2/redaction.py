"""Where a scenario's episodes keep what an agent wrote."""

import json
from collections.abc import Iterator

from adr_site.accounts.roles import Area
from environments.gaia2.models import LogEntry
from runs.models import UNDER_WAY
from tasks_app.redaction.places import Place, Subject, as_text
from tasks_app.redaction.scrubbing import Scrubber


def find_places(subject: Subject) -> Iterator[Place]:
    if subject.task:
        # An open episode is rebuilt from its log, which is scrubbed when it ends.
        entries = LogEntry.objects.filter(episode__task=subject.task)
        ended = entries.exclude(episode__status__in=UNDER_WAY)
        yield Place("a step", ended, {"text": _entry}, area=Area.RUNS)


def _entry(text: str, scrub: Scrubber) -> str:
    entry = json.loads(text)
    scrubbed = as_text(entry, scrub)
    return text if scrubbed == entry else json.dumps(scrubbed)
