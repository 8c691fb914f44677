"""How the pages of tasks and runs, which may not import this app, show what is Gaia2's own."""

from django import template

from environments.gaia2.engine import scenario_of
from environments.gaia2.episode_page import report_of

register = template.Library()
register.simple_tag(report_of)
register.simple_tag(scenario_of)
