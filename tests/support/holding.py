"""Keeping a stand-in's replies back, so that a test can act while calls are under way."""

import threading

import pytest


@pytest.fixture
def held():
    """As a stand-in's `intercept`, this holds its replies until `held.release()`."""
    released = threading.Event()

    def hold(request):
        released.wait(240)

    hold.release = released.set
    yield hold
    released.set()
