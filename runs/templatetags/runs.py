from django import template

from runs.analysis.counting import why_no_reward

register = template.Library()
register.filter(why_no_reward)
