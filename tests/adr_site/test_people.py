import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from adr_site.accounts.invitations import accept_invitation
from adr_site.accounts.models import Invitation, Token, User
from adr_site.accounts.users import change_person
from adr_site.errors import AppError
from tests.support.accounts import account, can_sign_in

pytestmark = pytest.mark.django_db
PASSWORD = "a long test password"


@pytest.fixture(autouse=True)
def _quick_hashing(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def admin(api_as):
    return api_as("admin")


@pytest.fixture
def link(admin):
    return admin.post("/api/v1/invitations", {"role": "researcher"}).data["link"]


def join(link, name="test-newcomer", password=PASSWORD, **more):
    form = {"username": name, "password1": password, "password2": password}
    return Client().post(link, form | more)


def change(admin, user, **fields):
    return admin.patch(f"/api/v1/people/{user.pk}", fields)


def secret_on(page):
    assert "no-store" in page["Cache-Control"]
    return re.search(r'id="secret"[^>]* value="([^"]+)"', page.text)[1]


def status_with(token):
    return APIClient(headers={"X-API-Key": token}).get("/api/v1/me").status_code


def at_once(action, arguments):
    """How many of the calls succeed."""

    def attempt(argument):
        try:
            return bool(action(argument))
        except AppError:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(len(arguments)) as threads:
        return sum(threads.map(attempt, arguments))


def test_an_invitation_outlasts_previews_and_admits_one_person_in_its_role(link, client):
    assert [client.head(link).status_code, client.get(link).status_code] == [200, 200]
    assert link.split("/")[-2] not in str(Invitation.objects.values().get())
    assert join(link, role="admin").status_code == 302
    assert User.objects.get(username="test-newcomer").role == "researcher"
    assert can_sign_in("test-newcomer", PASSWORD)
    assert join(link, "test-latecomer").status_code == 410


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [
        ("test-admin", PASSWORD, "already exists"),
        ("Test-Admin", PASSWORD, "is taken"),
        ("two words", PASSWORD, "valid username"),
        ("nul\x00", PASSWORD, "Null characters"),
        ("test-newcomer", "password", "too common"),
    ],
)
def test_a_refused_name_or_password_leaves_the_invitation_open(link, name, password, cause):
    assert cause in join(link, name, password).text
    assert join(link).status_code == 302


@pytest.mark.parametrize("fate", ["expired", "withdrawn", "inviter demoted", "inviter deactivated"])
def test_an_invitation_stops_working(admin, link, fate):
    account("admin", "test-admin-2")
    if fate == "expired":
        Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    elif fate == "withdrawn":
        [invitation] = admin.get("/api/v1/invitations").data["results"]
        assert "link" not in invitation
        admin.delete(f"/api/v1/invitations/{invitation['id']}")
    elif fate == "inviter demoted":
        change(admin, account("admin"), role="reviewer")
    else:
        change(admin, account("admin"), is_active=False)
    assert join(link).status_code == 410


@pytest.mark.django_db(transaction=True)
def test_of_people_who_accept_one_invitation_at_once_one_gets_in(link):
    names = [f"test-newcomer-{number}" for number in range(4)]
    assert at_once(lambda name: accept_invitation(link.split("/")[-2], name, PASSWORD), names) == 1


@pytest.mark.parametrize("fields", [{"role": "reviewer"}, {"is_active": False}])
def test_the_last_admin_stays(admin, fields):
    user, other = account("admin"), account("admin", "test-admin-2")
    assert change(admin, other, **fields).status_code == 200
    refusal = change(admin, user, **fields)
    assert (refusal.status_code, "last admin" in refusal.data["detail"]) == (409, True)


@pytest.mark.django_db(transaction=True)
def test_admins_who_all_step_down_at_once_leave_one():
    ids = [account("admin", f"test-admin-{number}").pk for number in range(4)]
    assert at_once(lambda user_id: change_person(user_id, role="reviewer"), ids) == 3


def test_a_role_and_a_deactivation_take_effect_in_open_sessions_and_tokens(pages_as, api_as):
    pages, api, admin = pages_as("reviewer"), api_as("reviewer"), pages_as("admin")
    address = f"/people/{account('reviewer').pk}"

    def statuses():
        return pages.get("/rubrics/").status_code, api.get("/api/v1/rubrics/results").status_code

    admin.post(f"{address}/role/", {"role": "researcher"})
    assert statuses() == (403, 403)
    admin.post(f"{address}/role/", {"role": "reviewer"})
    admin.post(f"{address}/deactivate/")
    assert statuses() == (302, 401)
    admin.post(f"{address}/reactivate/")
    assert statuses() == (200, 200)


def test_an_agents_tokens_never_gain_a_role_that_reads_rubrics(admin):
    token = admin.post("/api/v1/tokens", {"username": "test-agent", "role": "agent"}).data["token"]
    assert status_with(token) == 200
    change(admin, account("agent"), role="reviewer")
    assert status_with(token) == 401


def test_a_token_is_shown_once_and_can_be_revoked_on_the_page(pages_as):
    admin = pages_as("admin")
    form = {"token-username": "test-trainer", "token-role": "agent"}
    token = secret_on(admin.post("/people/tokens/", form))
    assert status_with(token) == 200
    page = admin.get("/people/").text
    assert (token[:12] in page, token in page) == (True, False)

    refusal = admin.post("/people/tokens/", form | {"token-role": "admin"})
    assert "has the agent role" in refusal.text
    assert 'value="test-trainer"' in refusal.text
    admin.post(f"/people/tokens/{token[:12]}/revoke/")
    assert status_with(token) == 401


def test_the_api_lists_and_revokes_tokens(admin):
    token = admin.post("/api/v1/tokens", {"username": "test-agent", "role": "agent"}).data["token"]
    assert admin.delete(f"/api/v1/tokens/{token[:12]}").status_code == 204
    listed = admin.get("/api/v1/tokens")
    assert listed.data["results"][-1]["revoked_at"]
    assert token not in listed.text
    assert status_with(token) == 401


def test_a_password_link_outlasts_a_preview_works_once_and_ends_other_sessions(pages_as, client):
    old_session = pages_as("reviewer")
    link = secret_on(pages_as("admin").post(f"/people/{account('reviewer').pk}/password-link/"))
    assert client.get(link).status_code == 200
    form = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    assert client.post(link, form).status_code == 302
    assert client.get("/rubrics/").status_code == 200
    assert old_session.get("/rubrics/").status_code == 302
    assert Client().post(link, form).status_code == 410


def test_a_former_admin_cannot_use_a_password_link_made_earlier(admin, client):
    other = account("admin", "test-admin-2")
    link = admin.post(f"/api/v1/people/{other.pk}/password-link").data["link"]
    change(admin, account("admin"), role="reviewer")
    assert client.get(link).status_code == 410


@pytest.mark.parametrize("role", ["reviewer", "researcher", "agent"])
def test_only_admins_manage_people(pages_as, api_as, link, role):
    pages, api = pages_as(role), api_as(role)
    me, invitation, token = account(role).pk, Invitation.objects.get().pk, Token.objects.first()
    forms = ["invite", f"withdraw/{invitation}", "tokens", f"tokens/{token}/revoke"]
    forms += [f"{me}/{action}" for action in ("role", "deactivate", "reactivate", "password-link")]
    replies = [pages.get("/people/"), *(pages.post(f"/people/{form}/") for form in forms)]
    replies += [api.get(f"/api/v1/{name}") for name in ("people", "invitations", "tokens")]
    for name in ("invitations", "tokens", f"people/{me}/password-link"):
        replies.append(api.post(f"/api/v1/{name}"))
    replies += [
        api.delete(f"/api/v1/{at}") for at in (f"invitations/{invitation}", f"tokens/{token}")
    ]
    replies.append(change(api, account(role), role="admin"))
    assert {reply.status_code for reply in replies} == {403}


def test_an_unknown_role_or_account_is_refused(admin):
    assert change(admin, account("reviewer"), role="owner").status_code == 400
    assert admin.post("/api/v1/invitations", {"role": "agent"}).status_code == 400
    assert admin.patch(f"/api/v1/people/{10**30}", {}).status_code == 404
    assert [one["role"] for one in admin.get("/api/v1/people").data["results"]] == [
        "admin",
        "reviewer",
    ]


def test_a_form_takes_its_rules_from_the_route_s_serializer(pages_as, api_as):
    pages, api = pages_as("admin"), api_as("admin")
    for role, note, is_valid in (
        ("reviewer", "x" * 200, True),
        ("reviewer", "x" * 201, False),
        ("agent", "", False),
        ("", "", False),
    ):
        by_page = pages.post("/people/invite/", {"invite-role": role, "invite-note": note})
        by_rest = api.post("/api/v1/invitations", {"role": role, "note": note}, format="json")
        assert (by_page.status_code, by_rest.status_code) == (
            (200, 201) if is_valid else (400, 400)
        )
