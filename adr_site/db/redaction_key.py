"""The key under which redactions are remembered, which must stay with the data.

It begins as a hash of the secret key. It decrypts nothing, so a backup may hold it. From the first
redaction the database keeps it, encrypted with the secret key. A process with the wrong secret key
then stops, instead of letting redacted text back in.
"""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from adr_site.errors import UnavailableError
from adr_site.models import RedactionKey


def redaction_key() -> bytes:
    """With any other key, text that was redacted would no longer be recognised."""
    sealed = RedactionKey.objects.values_list("sealed", flat=True).first()
    try:
        return _cipher().decrypt(sealed) if sealed else derived_from(settings.SECRET_KEY)
    except InvalidToken:
        raise UnavailableError(
            "The redactions in this database need another secret key. "
            "Check ADR_SECRET_KEY and ADR_DATA_DIR."
        ) from None


def derived_from(secret_key: str) -> bytes:
    return salted_hmac("redaction", "", secret_key, algorithm="sha256").digest()


def keep_key(key: bytes) -> None:
    RedactionKey.objects.update_or_create(
        pk=1, defaults={"sealed": _cipher().encrypt(key).decode()}
    )


def _cipher() -> Fernet:
    key = salted_hmac("sealed redaction key", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
