import pytest

from tests.support.accounts import token_for
from tests.support.rollouts import Uploader


@pytest.fixture
def agent(server, release):
    uploader = Uploader(server, token_for("agent"))
    yield uploader
    uploader.http.close()


@pytest.fixture
def stranger(server, release):
    uploader = Uploader(server, token_for("agent", "test-agent-2"))
    yield uploader
    uploader.http.close()
