import threading

import pytest

from tests.support.fake_agent import FakeAgent


@pytest.fixture
def agent(release, fake_openai, settings, monkeypatch):
    monkeypatch.delenv("TASK_TYPE", raising=False)
    settings.OPENREWARD_API_KEY = "server-archive-key"
    return FakeAgent(fake_openai)


@pytest.fixture
def gate():
    """A script waits on this to be slow. It opens when the test ends, if not before."""
    event = threading.Event()
    yield event
    event.set()
