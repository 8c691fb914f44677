from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from adr_site.accounts.models import User
from adr_site.db.access import one_at_a_time
from adr_site.errors import InputError, NotFoundError
from adr_site.text import storable


@one_at_a_time("accounts")
def create_user(name: str, role: str, password: str | None = None) -> User:
    """Without a password, the account is entered by link or by token."""
    # Histories show names, so nobody may pass for someone else by a capital letter.
    if taken := User.objects.named(storable(name)):
        raise InputError(f"There is already an account named {taken[0].username!r}.")
    user = User(username=storable(name).strip(), role=role)
    user.set_password(password)
    try:
        user.full_clean()
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise InputError(f"Cannot create {name!r}: {' '.join(error.messages)}") from error
    user.save()
    return user


def find_user(name: str) -> User | None:
    found = User.objects.named(storable(name))
    if len(found) > 1:
        names = " and ".join(sorted(repr(user.username) for user in found))
        raise InputError(f"There are accounts named {names}. Spell one of them exactly.")
    return found[0] if found else None


def get_user(name: str) -> User:
    user = find_user(name)
    if user is None:
        raise NotFoundError(f"There is no account named {name!r}.")
    return user


def get_or_create_user(name: str, role: str) -> User:
    user = find_user(name) or create_user(name, role)
    if user.role != role:
        raise InputError(
            f"{user.username!r} has the {user.role} role, not {role}. "
            "A token has its account's role, so choose another name."
        )
    return user
