"""Invented ChatGPT exports, in each form that the format has had."""

import copy
import io
import json
import zipfile
from collections import Counter

from pipeline.exports.chatgpt.conversation import read_conversation
from pipeline.exports.chatgpt.export import Tally, read_export

START = 1_740_000_000  # 2025-02-19
QUESTION = "When did the Kessel bridge open?"
ANSWER = "The Kessel bridge opened in 1931."
PAGE = "https://bridges.example/kessel"
REPORT = "# Tidal power\n\nThe Rance barrage has run since 1966."
CONNECTOR_HINT = "connector:connector_openai_deep_research"


def marker(kind, *arguments):
    return "\ue200" + "\ue202".join([kind, *arguments]) + "\ue201"


def message(role, text="", *, name=None, to="all", content=None, **metadata):
    return {
        "author": {"role": role, "name": name, "metadata": {}},
        "content": content or {"content_type": "text", "parts": [text]},
        "recipient": to,
        "channel": None,
        "status": "finished_successfully",
        "end_turn": None,
        "weight": 1.0,
        "metadata": metadata,
    }


def user(text=QUESTION, **fields):
    return message("user", text, **fields)


def assistant(text=ANSWER, **fields):
    return message("assistant", text, **fields)


def call(to, text):
    return message("assistant", to=to, content={"content_type": "code", "text": text})


def tool(name, text="", **fields):
    return message("tool", text, name=name, **fields)


def results(*urls):
    entries = [
        {"url": url, "ref_id": {"turn_index": 0, "ref_type": "search", "ref_index": index}}
        for index, url in enumerate(urls)
    ]
    return [{"domain": "bridges.example", "entries": entries}]


def searched(text=ANSWER, **fields):
    cite = marker("cite", "turn0search0")
    return assistant(f"{text} {cite}", search_result_groups=results(PAGE), **fields)


def chat(*messages, id_="chat-1", **fields):
    """A conversation of these messages, one a minute."""
    mapping = {"root": {"id": "root", "message": None, "parent": None, "children": []}}
    last = "root"
    for number, item in enumerate(messages):
        key = f"m{number}"
        stamped = {"id": key, "create_time": START + 60 * number, **copy.deepcopy(item)}
        mapping[key] = {"id": key, "message": stamped, "parent": last, "children": []}
        mapping[last]["children"].append(key)
        last = key
    header = {"id": id_, "conversation_id": id_, "title": "A private title", "create_time": START}
    return header | {"mapping": mapping, "current_node": last} | fields


def search_chat(number=1, question=None, answer=ANSWER):
    question = question or (QUESTION if number == 1 else f"What is bridge {number} made of?")
    return chat(user(question), searched(answer), id_=f"chat-{number}")


def plain_chat(id_="plain"):
    return chat(user("Write me a private poem."), assistant("Roses are red."), id_=id_)


def slim(conversation, *, user_metadata=False):
    """The same conversation as an export of late 2026 has it."""
    conversation = copy.deepcopy(conversation)
    mapping = conversation["mapping"]
    for key, node in list(mapping.items()):
        del node["children"]
        if not (item := node["message"]):
            continue
        role = item["author"]["role"]
        if role in ("tool", "system") or item["recipient"] != "all":
            for child in mapping.values():
                if child["parent"] == key:
                    child["parent"] = node["parent"]
            if conversation["current_node"] == key:
                conversation["current_node"] = node["parent"]
            del mapping[key]
        for field in ("recipient", "channel", "status", "end_turn", "weight"):
            del item[field]
        item["metadata"].pop("async_task_id", None)
        if not user_metadata:
            item["metadata"].pop("model_slug", None)
            if role == "user":
                del item["metadata"]
    conversation["mapping"] = dict(sorted(mapping.items(), reverse=True))
    return conversation


def clarifying(request="Survey tidal power.", questions="Which region?"):
    return [
        user(request, system_hints=["research"]),
        assistant(questions, model_slug="research"),
        tool("research_kickoff_tool.clarify_with_text", is_visually_hidden_from_conversation=True),
    ]


def kickoff(answers="Europe.", task_id="deepresch_1"):
    name = "research_kickoff_tool.start_research_task"
    return [
        user(answers, system_hints=["research"]),
        assistant("I will get started."),
        call(name, json.dumps({"title": "Tides", "prompt": "A rewrite by the model."})),
        tool(
            name,
            content={"content_type": "text", "parts": []},
            async_task_id=task_id,
            async_task_type="research",
            async_task_prompt="A rewrite by the model.",
            async_task_status_messages={"error": "Failed", "cancelled": "Cancelled"},
        ),
    ]


def report(text=REPORT, task_id="deepresch_1"):
    return assistant(
        f"{text}【23†L44-L50】",
        is_async_task_result_message=True,
        async_task_id=task_id,
        async_task_title="Tides",
        citations=[{"start_ix": 0, "end_ix": 1, "metadata": {"type": "webpage", "url": PAGE}}],
    )


def widget_state(status="completed", text=REPORT, **fields):
    state = {"status": status, "plan": {"title": "A plan"}}
    if text:
        citations = [{"metadata": {"url": PAGE}}]
        state["report_message"] = {
            "id": f"report of {text}",
            "content": {"parts": [f"{text} {marker('cite', 'turn3view0')}"]},
            "metadata": {"citations": citations},
            **fields,
        }
    return state


def connector(words, state, action="start"):
    path = f"/Deep Research App/implicit_link::connector_openai_deep_research/{action}"
    sdk = {
        "widget_state": json.dumps(state),
        "tool_response_metadata": {
            "venus_widget_state": {"status": "researching"},
            "websocket_url": "wss://chatgpt.example/user-SECRET-ACCOUNT",
        },
    }
    return [
        user(words, system_hints=[CONNECTOR_HINT]),
        call("api_tool.call_tool", json.dumps({"path": path, "args": {"user_query": "Rewrite."}})),
        tool("api_tool.call_tool", chatgpt_sdk=sdk),
        assistant("", is_visually_hidden_from_conversation=True),
    ]


def library(*reports):
    """The files for (conversation id, widget state) pairs. A state of None has no file."""
    files = {"library_files.json": [{"library_artifact_type": "report", "file_id": "file_other"}]}
    for number, (thread, state) in enumerate(reports):
        files["library_files.json"].append(
            {
                "library_artifact_type": "deep_research_report",
                "file_id": f"file_{number}",
                "origination_thread_id": thread,
            }
        )
        if state:
            files[f"file_{number}.dat"] = {"backing_conversation_id": "x", "widget_state": state}
    return files


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """A zip of these names and values. Anything but bytes is written as JSON."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, value in files.items():
            archive.writestr(name, _as_bytes(value))
    return data.getvalue()


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_as_bytes(value))
    return path


def write_export(folder, *conversations, **files):
    return write(folder / "export.zip", zipped({"conversations.json": conversations, **files}))


def read(source) -> tuple[list, Counter]:
    """The contents of an export's candidates, and its skips."""
    tally = Tally()
    return [candidate.content for candidate in read_export(source, tally)], tally.skipped


def only(conversation):
    """The content of a conversation's one candidate, or its one reason to have none."""
    [result] = read_conversation(conversation)
    return getattr(result, "content", result)


def _as_bytes(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()
