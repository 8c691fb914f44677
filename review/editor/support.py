"""Where the reference answer speaks of a criterion that names no passage itself."""

from collections.abc import Sequence

from grading.core.words import content_words, sentences

_SHARE_NEEDED = 0.4


def closest_passages(reference: str, wordings: Sequence[str]) -> list[str]:
    """For each wording, the sentence that has most of its words, or "" if none has enough."""
    if not reference or not wordings:
        return [""] * len(wordings)
    passages = [(sentence, content_words(sentence).keys()) for sentence in sentences(reference)]

    def closest(wording: str) -> str:
        wanted = content_words(wording).keys()
        shared = [(len(words & wanted), sentence) for sentence, words in passages]
        count, sentence = max(shared, key=lambda pair: pair[0], default=(0, ""))
        return sentence if count and count >= _SHARE_NEEDED * len(wanted) else ""

    return [closest(wording) for wording in wordings]
