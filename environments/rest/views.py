import uuid
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from adr_site.api import ErrorSerializer
from adr_site.database import in_db
from adr_site.errors import InputError
from adr_site.text import digest, storable
from environments import catalog, research
from environments.calls import Call, call_tool
from environments.models import Session
from environments.rest import shapes
from environments.rest.base import AgentView, reply
from environments.sessions import SessionRequest, close_session, get_session, open_session
from runs.models import StepState

_STATUS_OF_FAILURE = {
    "input_validation": 400,
    "not_found": 404,
    "episode_finished": 409,
    # Not 503, which invites a retry: the episode is over.
    "outage": 424,
}
_CALL_REPLIES = {200: shapes.CallResult} | dict.fromkeys(
    _STATUS_OF_FAILURE.values(), ErrorSerializer
)
_RETRY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="A request repeated with the same key gets the first one's result.",
)


@extend_schema(tags=["agents"])
class EnvironmentsView(AgentView):
    @extend_schema(summary="The environments and their tools", responses=shapes.EnvironmentList)
    async def get(self, request: Request) -> Response:
        described = [
            {"name": name, "splits": [catalog.TRAIN], "tools": research.tool_list()["tools"]}
            for name in catalog.ENVIRONMENTS
        ]
        return Response({"environments": described})


@extend_schema(tags=["agents"])
class TasksView(AgentView):
    @extend_schema(
        summary="The tasks of a split",
        parameters=[OpenApiParameter("split", description="train, or train@RELEASE")],
        responses=shapes.TaskList,
    )
    async def get(self, request: Request, name: str) -> Response:
        catalog.environment_named(name)
        split = request.query_params.get("split", catalog.TRAIN)
        return Response({"tasks": await in_db(catalog.task_specs, split)})


@extend_schema(tags=["agents"])
class SessionsView(AgentView):
    @extend_schema(
        summary="Start an episode",
        parameters=[_RETRY_KEY],
        request=shapes.OpenSession,
        responses={201: shapes.SessionState, 400: ErrorSerializer},
    )
    async def post(self, request: Request) -> Response:
        fields = shapes.OpenSession.read(request.data).model_dump()
        catalog.environment_named(fields.pop("environment"))
        wanted = SessionRequest(**fields)
        # Without a token the id is the only proof of ownership, so it must not be guessable.
        key, user = _retry_key(request), self.caller.user
        sid = digest(f"{user.pk} {key}")[:32] if key and user else str(uuid.uuid4())
        return reply(await in_db(lambda: _state(open_session(self.caller, sid, wanted))), 201)


@extend_schema(tags=["agents"])
class SessionView(AgentView):
    @extend_schema(summary="A session's state. This keeps it alive", responses=shapes.SessionState)
    async def get(self, request: Request, sid: str) -> Response:
        return reply(await in_db(lambda: _state(get_session(self.caller, storable(sid)))))

    @extend_schema(summary="Close a session", responses={204: None})
    async def delete(self, request: Request, sid: str) -> Response:
        await in_db(close_session, self.caller, storable(sid))
        return Response(status=204)


@extend_schema(tags=["agents"])
class ToolView(AgentView):
    @extend_schema(
        summary="Call a tool, with its input as the body",
        parameters=[_RETRY_KEY],
        request=OpenApiTypes.OBJECT,
        responses=_CALL_REPLIES,
    )
    async def post(self, request: Request, sid: str, name: str) -> Response:
        return await _call(self, request, sid, name)


@extend_schema(tags=["agents"])
class AnswerView(AgentView):
    @extend_schema(
        summary="Submit the final answer, and get the reward",
        description="The same answer sent again gets the same result, and is not graded twice.",
        request=research.AnswerInput,
        responses=_CALL_REPLIES,
    )
    async def post(self, request: Request, sid: str) -> Response:
        return await _call(self, request, sid, research.TERMINAL_TOOL)


async def _call(view: AgentView, request: Request, sid: str, name: str) -> Response:
    given: Any = request.data
    if not isinstance(given, dict):
        raise InputError("The body must be a JSON object: the tool's input.")
    call = Call(storable(name), dict(given), _retry_key(request))
    outcome = await call_tool(view.caller, storable(sid), call)
    if outcome.state in (StepState.REFUSED, StepState.OUTAGE):
        failure = {"detail": outcome.text, "code": outcome.error_code}
        return Response(failure, status=_STATUS_OF_FAILURE[outcome.error_code])
    return reply(shapes.CallResult.model_validate(outcome, from_attributes=True))


def _retry_key(request: Request) -> str:
    key = request.META.get("HTTP_IDEMPOTENCY_KEY")
    return digest(key) if key else ""


def _state(session: Session) -> shapes.SessionState:
    episode = session.episode
    return shapes.SessionState.model_validate(
        {
            "id": session.sid,
            "episode": str(episode.uid),
            "task": catalog.spec_of(episode),
            "cutoff": episode.cutoff,
            "prompt": research.prompt(episode),
            "tools": research.tool_list()["tools"],
            "finished": episode.ended_at is not None,
            "reward": episode.paid_reward,
        }
    )
