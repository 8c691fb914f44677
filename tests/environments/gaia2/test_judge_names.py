import pytest

from are_gaia2.settings import Settings
from environments.gaia2.playing import Rules


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"num_examples": 3, "require_usage": True}, "ARE (scripted)"),
        ({"time_scale": 10, "max_turns": 3}, "ARE (scripted, time_scale=10, max_turns=3)"),
    ],
)
def test_settings_that_change_rewards_are_in_the_judges_name(given, name):
    assert Rules("split", Settings(**given), {}).judge == name
