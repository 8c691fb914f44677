import shutil

import pytest

from tests.security.world import make_world


@pytest.fixture
def world(db, fake_openai, fake_backsearch, settings):
    yield make_world()
    shutil.rmtree(settings.ADR_DATA_DIR / "uploads", ignore_errors=True)
