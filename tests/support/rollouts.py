"""The SDK's upload events, for orders and faults that the stock client cannot be made to send."""

import json
import uuid

import httpx

from tests.support.agents import BareSession
from tests.support.tasks import RUBRIC

ANSWER = f"{RUBRIC[0]['criterion']}."


def say(role, content, **fields):
    return {"type": f"{role}_message", "content": content, **fields}


def search(query, result="Some hits.", call_id="call-1"):
    arguments = json.dumps({"query": query})
    return [
        {"type": "tool_call", "name": "web_search", "content": arguments, "callId": call_id},
        {"type": "tool_result", "content": result, "callId": call_id},
    ]


def conversation(query="Kessel", answer=ANSWER, **last):
    return [
        say("user", "When did it open?"),
        say("assistant", "I will search."),
        *search(query),
        say("assistant", answer, isFinished=True, **last),
    ]


def rollout_events(messages, event_id=None, **start):
    event_id = event_id or str(uuid.uuid4())
    defaults = {
        "runName": "training",
        "task_spec": {"id": "bridge"},
        "timestamp": 1_800_000_000_000,
    }
    return [
        {"eventType": "rollout", "eventId": event_id, **defaults, **start},
        *(
            {
                "eventType": "message",
                "eventId": str(uuid.uuid4()),
                "rolloutEventId": event_id,
                "index": index,
                "timestamp": defaults["timestamp"] + 1000 * index,
                **message,
            }
            for index, message in enumerate(messages)
        ),
    ]


def outline(episode):
    """Each step as its tool's name or its kind."""
    return [step.name or step.kind for step in episode.steps.all()]


class Uploader:
    def __init__(self, server, token):
        self.server, self.token = server, token
        self.http = httpx.Client(base_url=server.url, headers={"X-API-Key": token}, timeout=90)

    def post(self, events):
        return self.http.post("/v1/rollouts", json={"events": events})

    def send(self, events):
        return self.post(events).raise_for_status().json()

    def begin(self, query="Kessel"):
        session = BareSession(self.server, self.token).create()
        session.call("web_search", query=query)
        return session

    def play(self, query="Kessel", answer=ANSWER):
        session = self.begin(query)
        session.call("submit_answer", answer=answer)
        return session
