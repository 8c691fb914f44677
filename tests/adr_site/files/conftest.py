import pytest

from adr_site.errors import on_command_line


@pytest.fixture(autouse=True)
def _as_a_command_reads():
    with on_command_line():
        yield
