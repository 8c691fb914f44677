from django import template

from adr_site.jobs.kinds import subject_of, title_of

register = template.Library()
register.filter(title_of)
register.filter(subject_of)
