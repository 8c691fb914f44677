"""The key under which redactions are remembered, which must stay with the data.

It is derived from the secret key, and unseals nothing. So a backup holds this one instead, and the
restored database keeps it, sealed with the secret key of its new home.
"""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from adr_site.errors import UnavailableError
from adr_site.models import RestoredKey


def redaction_key() -> bytes:
    """Under any other key, nothing that was redacted would be known again."""
    sealed = RestoredKey.objects.values_list("sealed", flat=True).first()
    try:
        return _cipher().decrypt(sealed) if sealed else derived_from(settings.SECRET_KEY)
    except InvalidToken:
        raise UnavailableError(
            "The redactions cannot be read, as this database was restored under another secret "
            "key. Use the ADR_SECRET_KEY or the data folder that `adr restore` had."
        ) from None


def derived_from(secret_key: str) -> bytes:
    return salted_hmac("redaction", "", secret_key, algorithm="sha256").digest()


def adopt(key: bytes) -> None:
    if key != derived_from(settings.SECRET_KEY):
        RestoredKey.objects.create(sealed=_cipher().encrypt(key).decode())


def _cipher() -> Fernet:
    key = salted_hmac("restored key", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
