from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from adr_site.accounts.models import User
from adr_site.errors import InputError, NotFoundError
from adr_site.text import storable


def create_user(name: str, role: str, password: str | None = None) -> User:
    """Without a password, the account is entered by link or by token."""
    if find_user(name):
        raise InputError(f"There is already an account named {name!r}.")
    user = User(username=storable(name), role=role)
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
    return User.objects.filter(username=User.normalize_username(storable(name))).first()


def get_user(name: str) -> User:
    user = find_user(name)
    if user is None:
        raise NotFoundError(f"There is no account named {name!r}.")
    return user


def get_or_create_user(name: str, role: str) -> User:
    user = find_user(name) or create_user(name, role)
    if user.role != role:
        raise InputError(
            f"{name!r} has the {user.role} role, not {role}. A token has its account's role, "
            "so choose another name."
        )
    return user
