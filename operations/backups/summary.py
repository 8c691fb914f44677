from adr_site.text import count_of
from operations.backups.layout import Manifest

_COUNTED = {
    "task": "tasks_app.task",
    "review": "review.review",
    "episode": "runs.episode",
    "account": "accounts.user",
}


def contents(manifest: Manifest) -> str:
    *first, last = (count_of(manifest.rows_of(model), noun) for noun, model in _COUNTED.items())
    return f"{', '.join(first)} and {last}"
