from django import template

from runs.counting import why_no_reward

register = template.Library()
register.filter(why_no_reward)
