"""Has the OpenAI stand-in write rubrics and answer from memory, beside playing the judge."""

import json

from grading.core.words import sentences
from tests.support.fake_openai import chat_reply

FROM_MEMORY = "I think that it is an old bridge."


def role_of(request):
    """One of rubric, verdict and memory."""
    return request.json.get("response_format", {}).get("json_schema", {}).get("name", "memory")


def calls(fake_openai, role):
    return [request for request in fake_openai.requests if role_of(request) == role]


def material(request):
    """The question and reference answer of a request for a rubric."""
    return json.loads(request.json["messages"][-1]["content"])


def rubric_reply(*criteria):
    names = ("criterion", "points", "support")
    return chat_reply({"criteria": [dict(zip(names, one, strict=True)) for one in criteria]})


def play_rubric_model(fake_openai, *, memory=FROM_MEMORY, first=lambda request: None):
    """A rubric is the reference's first sentences. `first` may answer a request otherwise."""

    def reply(request):
        if own := first(request):
            return own
        if role_of(request) == "memory":
            return chat_reply(memory)
        if role_of(request) == "rubric":
            parts = [one for one in sentences(material(request)["reference_answer"]) if " " in one]
            return rubric_reply(*((sentence, 3, sentence) for sentence in parts[:8]))
        return None

    fake_openai.intercept = reply
