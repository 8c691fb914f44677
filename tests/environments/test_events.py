import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from environments.calls import Accepted
from environments.ors import events
from environments.outcomes import EPISODE_FINISHED
from tests.support.agents import read_events


@given(st.text(alphabet=' \\"\n\t\u00a0\u2028a語😀', min_size=1, max_size=9), st.integers(1, 9000))
def test_any_text_survives_a_client_that_strips_each_line(piece, repeats):
    stream = events.json_events({"text": piece * repeats}).decode()
    assert json.loads("".join(data for _, data in read_events(stream))) == {"text": piece * repeats}
    assert max(map(len, stream.split("\n"))) < 20_000


def test_a_slow_call_sends_its_id_at_once_and_then_keeps_the_stream_alive(monkeypatch):
    monkeypatch.setattr(events, "_HEARTBEAT_SECONDS", 0.01)

    async def first_three():
        never = asyncio.create_task(asyncio.sleep(60, EPISODE_FINISHED))
        stream = events.call_events(Accepted("the-id", never))
        return [await anext(stream) for _ in range(3)]

    first, *rest = asyncio.run(first_three())
    assert read_events(first.decode()) == [("task_id", "the-id")]
    assert all(part.startswith(b":") for part in rest)
