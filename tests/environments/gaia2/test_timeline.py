from are_gaia2.records import Moment
from environments.gaia2.episode_page import lay_out

DEADLINE = Moment(kind="deadline", at=1800, label="Time is up")


def window_and_ticks(until):
    window = Moment(kind="window", at=52, until=until, label="A call", event_id="due")
    line = lay_out([window, DEADLINE], 100, {})
    return line.window_of("due"), [seconds for _, seconds in line.ticks]


def test_a_window_that_stays_open_runs_off_the_line_and_does_not_stretch_it():
    window, ticks = window_and_ticks(until=1800)
    assert (window.x, window.width, ticks[-1]) == ("50.00%", "50.00%", "100")


def test_a_window_that_closes_after_the_episode_is_shown_whole():
    assert window_and_ticks(until=200)[1][-1] == "200"
