"""Eight reviewers at once, over HTTP, against two web processes."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from review.models import Review
from tasks_app import changes
from tasks_app.content import content_from_record
from tasks_app.models import Import, StatusChange, Task
from tests.support.accounts import token_for
from tests.support.tasks import task_record


def work_through_the_queue(url, token):
    decided = []
    with httpx.Client(
        base_url=f"{url}/api/v1/review", headers={"X-API-Key": token}, timeout=120
    ) as api:
        while (response := api.post("/next").raise_for_status()).status_code == 200:
            decided.append(key := response.json()["id"])
            api.post(f"/{key}/decision", json={"decision": "include"}).raise_for_status()
    return decided


@pytest.mark.parametrize(("size", "needed"), [(410, 1), (40, 2)])
def test_eight_reviewers_give_each_task_exactly_its_reviews(start_server, size, needed):
    keys = [f"t{number}" for number in range(size)]
    contents = [(key, content_from_record(task_record(key, question=f"{key}?"))) for key in keys]
    changes.create_tasks(contents, Import.objects.create(name="many"))
    tokens = [token_for("reviewer", f"test-reviewer-{number}") for number in range(8)]
    server = start_server("--workers", "2", ADR_REVIEWS_PER_TASK=needed)

    with ThreadPoolExecutor(8) as pool:
        shares = list(pool.map(lambda token: work_through_the_queue(server.url, token), tokens))
    # The others may have found the last task held, and left before it wanted a second opinion.
    for share, token in zip(shares, tokens, strict=True):
        share += work_through_the_queue(server.url, token) if needed > 1 else []

    assert Counter(key for share in shares for key in share) == dict.fromkeys(keys, needed)
    assert all(len(share) == len(set(share)) for share in shares)
    assert Review.objects.count() == size * needed
    assert StatusChange.objects.count() == Task.objects.filter(status="included").count() == size
    assert "Traceback" not in server.output
