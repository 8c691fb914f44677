"""The branch of a conversation that its owner last saw."""

from collections import defaultdict

from pipeline.exports.chatgpt.fields import Record, moment, record, string
from pipeline.exports.chatgpt.messages import Message, Turn

_LEAVES_TRIED = 20


class BrokenTreeError(ValueError):
    """The way back to the first question is lost, so a follow-up could be taken for it."""


def read_turns(conversation: Record) -> list[Turn]:
    turns: list[Turn] = []
    for message in _branch(record(conversation.get("mapping")), conversation.get("current_node")):
        # Custom instructions come as a hidden message in the user's name.
        if message.role == "user" and message.is_visible_prose:
            turns.append(Turn(message))
        elif turns:
            turns[-1].messages.append(message)
    return turns


def _branch(mapping: Record, current: object) -> list[Message]:
    # Only links to parents can be trusted: slim exports have no links to children, and a
    # child's time can be earlier than its parent's.
    start = string(current)
    if start in mapping and (branch := _back_from(mapping, start)):
        return branch
    for leaf in _leaves_newest_first(mapping)[:_LEAVES_TRIED]:
        if branch := _back_from(mapping, leaf):
            return branch
    if any(record(node).get("message") for node in mapping.values()):
        raise BrokenTreeError
    return []


def _back_from(mapping: Record, key: str) -> list[Message]:
    """The messages from the root to this node, or none if the links loop or break."""
    branch = []
    for _ in mapping:
        node = record(mapping[key])
        if isinstance(raw := node.get("message"), dict):
            branch.append(Message(key, raw))
        parent = string(node.get("parent"))
        if parent not in mapping or not parent:
            return [] if parent and _has_rooted_question(mapping) else branch[::-1]
        key = parent
    return []


def _has_rooted_question(mapping: Record) -> bool:
    """If so, a missing parent is a gap in the chat. If not, it is only the root that is missing."""
    children = defaultdict(list)
    for key, node in mapping.items():
        if key:
            children[string(record(node).get("parent"))].append(key)
    waiting = children[""]
    while waiting:
        key = waiting.pop()
        message = Message(key, record(record(mapping[key]).get("message")))
        if message.role == "user" and message.is_visible_prose:
            return True
        waiting += children[key]
    return False


def _leaves_newest_first(mapping: Record) -> list[str]:
    def time_of(key: str) -> float:
        created = moment(record(record(mapping[key]).get("message")).get("create_time"))
        return created.timestamp() if created else 0

    parents = {string(record(node).get("parent")) for node in mapping.values()}
    return sorted(
        (key for key in reversed(mapping) if key not in parents), key=time_of, reverse=True
    )
