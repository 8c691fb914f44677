from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from adr_site.accounts.access import requires
from adr_site.accounts.roles import Area
from adr_site.errors import NotFoundError
from adr_site.text import storable
from runs.models import Episode


@requires(Area.RUNS)
def rollout(request: HttpRequest, event_id: str) -> HttpResponse:
    """The link that the SDK prints. It may lead to another episode later, once that is joined."""
    episode = Episode.objects.filter(rollout=storable(event_id)).first()
    if episode is None:
        raise NotFoundError(
            "No rollout with this id has been uploaded. The agent's log says if it was refused."
        )
    return redirect(episode)
