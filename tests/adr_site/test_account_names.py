"""A name means one account, whatever its case or Unicode form."""

import pytest
from django.core.management import CommandError

from adr_site.accounts.models import User
from adr_site.accounts.tokens import check_token
from adr_site.accounts.users import create_user
from tests.support.accounts import can_sign_in
from tests.support.tasks import command

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("rita", "Rita"),
        ("rita", " RITA "),
        ("rita", "\uff32ita"),
        ("zoë", "ZOE\u0308"),
        ("straße", "STRASSE"),
    ],
)
def test_another_spelling_finds_the_account_and_makes_none(api_as, pages_as, stored, typed):
    user, wanted = create_user(stored, "agent"), {"username": typed, "role": "agent"}
    assert check_token(command("create_token", typed, "--role", "agent").strip()).user == user
    api_as("admin").post("/api/v1/tokens", wanted)
    pages_as("admin").post("/people/tokens/", {"token-username": typed, "token-role": "agent"})
    assert user.tokens.count() == 3
    with pytest.raises(CommandError, match=f"already an account named '{stored}'"):
        command("create_user", typed, "--role", "reviewer")
    with pytest.raises(CommandError, match=f"'{stored}' has the agent role"):
        command("create_token", typed, "--role", "admin")
    assert User.objects.count() == 2


def test_twins_that_are_stored_already_each_keep_their_name(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    for name in ("rita", "Rita"):
        twin = User(username=name, role="reviewer")
        twin.set_password(f"the password of {name}")
        twin.save()
        assert check_token(command("create_token", name, "--role", "reviewer").strip()).user == twin
    assert all(can_sign_in(name, f"the password of {name}") for name in ("rita", "Rita"))
    assert not can_sign_in("RITA", "the password of rita")
    with pytest.raises(CommandError, match="'Rita' and 'rita'"):
        command("sign_in_link", "RITA")
