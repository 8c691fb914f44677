from django import template

from grading.core.judges import judge_class

register = template.Library()


@register.filter
def only_matches_words(judge: str) -> bool:
    return judge_class(judge).only_matches_words
