"""Every model call about a task goes through here, to be allowed first and billed after."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

from django.conf import settings

from adr_site.accounts.models import User
from adr_site.retries import Patience
from grading.core.judges import OFFLINE, Judge, server_judge
from grading.core.judges.model import ModelJudge
from grading.core.model_client import ModelClient
from grading.costs import Bill

# Nobody is waiting on one call, so a rate limit is sat out.
PATIENCE = Patience(failures=3, throttles=40, longest_wait=900)


@dataclass(frozen=True)
class Caller:
    by: User | None
    bill: Bill
    # Entered before every attempt, including the one after a long wait. It raises to refuse.
    gate: Callable[[], AbstractAsyncContextManager[None]]

    def client(self, model: str) -> ModelClient:
        return ModelClient(
            settings.OPENAI_API_KEY,
            PATIENCE,
            limit=self.gate,
            on_usage=partial(self.bill.add, model),
        )

    def judge(self, name: str) -> Judge:
        return server_judge(name) if name == OFFLINE else ModelJudge(name, self.client(name))
