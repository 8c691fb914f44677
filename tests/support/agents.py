"""Agents' clients: the stock one, and bare HTTP for what the stock one cannot be made to do."""

import base64
import json
import uuid
from contextlib import ExitStack

import httpx
import pytest

from tests.support.accounts import token_for


@pytest.fixture
def connect():
    """connect(server) is the stock client's handle on the research environment."""
    from openreward import OpenReward

    with ExitStack() as clients:

        def environment(server, api_key=None, name="anotherdeepresearch", variant=None):
            api_key = token_for("agent") if api_key is None else api_key
            client = clients.enter_context(OpenReward(api_key=api_key))
            return client.environments.get(name, variant=variant, base_url=server.url)

        yield environment


def read_events(text):
    blocks = [block.split("\n") for block in text.split("\n\n") if block.startswith("event")]
    return [(name.removeprefix("event: "), data[5:].lstrip()) for name, data in blocks]


class BareSession:
    def __init__(self, server, token, sid=None):
        self.sid = sid or str(uuid.uuid4())
        self.url = server.url
        self.headers = {"X-API-Key": token, "X-Session-ID": self.sid}

    def post(self, path, body=None, **headers):
        return httpx.post(self.url + path, json=body, headers=self.headers | headers, timeout=90)

    def create(self, index=0, secrets=None):
        entries = {name: {"value": value} for name, value in (secrets or {}).items()}
        header = {"X-Secrets": base64.b64encode(json.dumps(entries).encode())}
        self.post("/create", {"split": "train", "index": index}, **header).raise_for_status()
        return self

    def call(self, name, task_id=None, **input):
        """The call's id and its result, which is the error's text after an `error` event."""
        response = self.post("/call", {"name": name, "input": input, "task_id": task_id})
        (_, call_id), *rest = read_events(response.raise_for_status().text)
        text = "".join(data for _, data in rest)
        return call_id, text if rest[-1][0] == "error" else json.loads(text)
