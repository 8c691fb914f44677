"""Failures that a person or an agent can act on.

Operations raise these. Pages, the API and commands each turn them into their own form in one
place, and show the message as it is, so it must never hold a secret.
"""


class AppError(Exception):
    status = 400
    code = "invalid"


class InputError(AppError):
    """A value, a file or a setting is wrong."""


class NotSignedInError(AppError):
    status = 401
    code = "not_authenticated"


class ForbiddenError(AppError):
    status = 403
    code = "permission_denied"


class NotFoundError(AppError):
    status = 404
    code = "not_found"


class ConflictError(AppError):
    """The request was made against a state that has since changed."""

    status = 409
    code = "conflict"


class GoneError(AppError):
    status = 410
    code = "gone"


class TooLargeError(AppError):
    status = 413
    code = "too_large"


class UnavailableError(AppError):
    """A service that we depend on has failed."""

    status = 503
    code = "unavailable"
