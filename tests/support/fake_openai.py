"""A stand-in for OpenAI. Unless a test says otherwise, it plays the judge."""

import json
import re

import pytest

from tests.support.scripted_server import Reply, ScriptedServer


def chat_reply(content, *, finish_reason="stop"):
    text = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": text}
    usage = {
        "prompt_tokens": 120,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 100},
    }
    return Reply(
        {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}
    )


def error_reply(status, code="server_error", message="Something failed.", **headers):
    error = {"message": message, "type": code, "code": code}
    return Reply({"error": error}, status, {k.replace("_", "-"): v for k, v in headers.items()})


def judge_prompt(request):
    """The question, answer and criterion of a request to the judge."""
    text = request.json["messages"][-1]["content"]
    code = re.match(r"<question-(\w+)>", text)[1]
    return dict(re.findall(rf"<(\w+)-{code}>\n(.*?)\n</\1-{code}>", text, re.DOTALL))


def repeats_the_criterion(question, answer, criterion):
    return criterion in answer


class FakeOpenAI(ScriptedServer):
    def reset(self):
        super().reset()
        self.is_met = repeats_the_criterion

    def respond(self, request):
        prompt = judge_prompt(request)
        met = self.is_met(**prompt)
        reasoning = f"The scripted judge finds this {'met' if met else 'not met'}."
        quote = prompt["criterion"] if prompt["criterion"] in prompt["answer"] else ""
        return chat_reply({"reasoning": reasoning, "quote": quote, "met": met})


@pytest.fixture(scope="session")
def openai_stand_in():
    server = FakeOpenAI()
    yield server
    server.close()


@pytest.fixture
def fake_openai(openai_stand_in, settings):
    """The stand-in with a clean script. This process calls it, on the key "server-key"."""
    openai_stand_in.reset()
    settings.OPENAI_BASE_URL = f"{openai_stand_in.url}/v1"
    settings.OPENAI_API_KEY = "server-key"
    return openai_stand_in
