"""What an agent is told before its first turn."""

from collections.abc import Iterable
from typing import Any

from are_gaia2.records import SEND_MESSAGE, WAIT, Opening
from are_gaia2.worker import tools
from are_gaia2.worker.world import Notification, World, stamp

INSTRUCTIONS = """\
You are the user's assistant, and you act for them through their apps. It is now {now} UTC.

- Do what the user asks and no more. Reading is harmless, but change nothing that they did not \
ask you to change.
- A message to the user ({send}) hands the conversation back to them. Send one only when you \
have done everything that can be done for now, or cannot go on without them. Never send progress \
notes.
- Time passes while you think and while you call tools, and things happen meanwhile. \
Notifications and further messages from the user come with tool results.
- To wait for something, for the user or until a certain time, call {wait}.
- You have {duration:g} seconds and {turns} turns in all."""


def opening_of(
    world: World, notes: list[Notification], offered: Iterable[Any], duration: float, turns: int
) -> Opening:
    """`notes` are what has arrived up to the user's first message."""
    left = world.deadline - world.now
    return Opening(
        instructions=INSTRUCTIONS.format(
            now=stamp(world.now), send=SEND_MESSAGE, wait=WAIT, duration=left, turns=turns
        ),
        prompt="\n\n".join(note.text if note.from_user else str(note) for note in notes),
        tools=[tools.describe(tool) for tool in offered],
        duration=duration,
    )
