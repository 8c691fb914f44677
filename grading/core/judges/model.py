"""A language model as the judge: one Chat Completions call for each criterion."""

import re
from dataclasses import replace
from functools import partial

from grading.core import prompt
from grading.core.judges.base import Judge
from grading.core.model_client import Tuning
from grading.core.verdicts import Finding


class ModelJudge(Judge):
    @classmethod
    def version_for(cls, name: str) -> str:
        # Other models' verdicts of plain version 1 are not to be reused: they may have been
        # sampled, or given on a prompt that the server had cut.
        return prompt.VERSION + ("" if re.match(r"gpt-[5-9]", name) else ".1")

    async def judge(self, question: str, answer: str, wording: str) -> Finding:
        client = self.client
        request = partial(prompt.request, client.endpoint, self.name, question, answer, wording)
        finding, usage = await client.ask_for_object(request, prompt.read_verdict, Tuning.STEADY)
        return replace(finding, usage=usage)
