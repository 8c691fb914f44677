from tests.support.reviews import first, second, third  # noqa: F401
