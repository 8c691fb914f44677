from tests.support.reviews import first, screen_at, second, third  # noqa: F401
