"""The demo's accounts, by which its installation is told from a real one."""

from typing import NoReturn

from adr_site.accounts.models import User
from adr_site.accounts.roles import Role
from adr_site.accounts.users import get_or_create_user
from adr_site.database import one_at_a_time
from adr_site.errors import ConflictError
from adr_site.installation import this_database
from environments.models import Page
from runs.audit.models import LabelSet
from runs.models import Run
from tasks_app.models import Import

ADMIN, AGENT = "demo-admin", "demo-agent"
REVIEWERS = ("demo-reviewer-1", "demo-reviewer-2")
_ROLES = {ADMIN: Role.ADMIN, AGENT: Role.AGENT} | dict.fromkeys(REVIEWERS, Role.REVIEWER)


@one_at_a_time("accounts")
def claim_for_demo() -> None:
    """Refuses real data, which would get a new admin, and rewards from the offline judge."""
    if User.objects.filter(username__in=_ROLES).count() == len(_ROLES):
        return
    has_work = any(model.objects.exists() for model in (Import, Run, Page, LabelSet))
    if has_work or User.objects.filter(last_login__isnull=False).exists():
        refuse_real_data()
    for name, role in _ROLES.items():
        get_or_create_user(name, role)


def refuse_real_data() -> NoReturn:
    raise ConflictError(
        f"The demo cannot use {this_database()}, which has data of its own. "
        "Leave out --demo, or unset ADR_DATA_DIR and DATABASE_URL."
    )
