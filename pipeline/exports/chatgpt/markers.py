"""An answer's text without the markup that only ChatGPT's own page can show.

Markers are found by their form. The export's offsets count code points in some answers and UTF-16
units in others, and its `matched_text` can be a single space.
"""

import json
import re

from pipeline.exports.chatgpt.fields import items, string

# Stands where a marker was until the spaces around it have been mended.
_GAP = "\ue20f"

_PRIVATE_USE = re.compile("\ue200([^\ue200\ue201]*+)\ue201")
# A marker that lost its end, or all of its invisible characters.
_BROKEN = re.compile("\ue200[a-z_]*+(?:\ue202[A-Za-z0-9_]*+)*+")
_BARE = re.compile(r"(?:file)?cite(?:turn[0-9]+[a-z]+[0-9]+)+")
_STRAY = re.compile("[\ue200-\ue206]")
# Without the dagger, these brackets are ordinary Chinese and Japanese punctuation.
BRACKET = re.compile(r"【[0-9:]++†[^【】\n]*+】")
_OAICITE = re.compile(
    r"(?:&#8203;|\u200b)?(?::contentReference\[oaicite:\d+\]\{index=\d+\}|【oaicite:\d+】)"
    r"(?:&#8203;|\u200b)?"
)
# A file that ChatGPT made: agent mode's marker, and the code interpreter's link.
MADE_FILE = re.compile(r"\{\{file:[^{}\s]*+\}\}|!?\[([^\[\]\n]*+)\]\(sandbox:[^)\n]*+\)")
_WRITING_BLOCK = re.compile(r"^:::(?:writing\b.*)?$\n?", re.MULTILINE)
_TRACKING = re.compile(r"[?&]utm_source=(?:chatgpt\.com|openai)(?![\w-]|\.\w)(&?)")

_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]++`)", re.DOTALL)
_ATTRIBUTES = r"""(?:\s(?:"[^"\n]*+"|[^<>"])*+|/)?>"""
_IN_TAG_FORM = re.compile(r"<(?:Cite|Entity|box)\b|<row\b[^<>]*+>\s*+<(?:text|icon)\b")
_CITE_TAG = re.compile(rf"</?Cite{_ATTRIBUTES}")
_ENTITY_TAG = re.compile(rf"</?Entity{_ATTRIBUTES}")
_ENTITY_NAME = re.compile(r'\bvalue=\{?"([^"]*)"')
_BLOCK_TAG = re.compile(
    rf"</?(?:box|row|col|grid|grid-item|card|list|list-item|divider){_ATTRIBUTES}"
)
_INLINE_TAG = re.compile(rf"</?(?:text|title|caption|badge|icon|spacer|AsyncImage){_ATTRIBUTES}")
_INDENT_OF_TAG = re.compile(r"^[ \t]++(?=</?[A-Za-z])", re.MULTILINE)
_BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n){2,}")


def strip_markers(text: str) -> str:
    text = text.replace(_GAP, "")
    if "\ue200" in text:
        text = _BROKEN.sub(_GAP, _PRIVATE_USE.sub(_words_of_marker, text))
    text = BRACKET.sub(_GAP, _STRAY.sub("", text))
    if "oaicite" in text:
        text = _OAICITE.sub(_GAP, text)
    if "citeturn" in text:
        text = _BARE.sub(_GAP, text)
    if "{{file:" in text or "(sandbox:" in text:
        text = MADE_FILE.sub(lambda file: file[1] or _GAP, text)
    if ":::writing" in text:
        text = _WRITING_BLOCK.sub("", text)
    if "<" in text:
        text = _without_tags(text)
    return without_tracking(_close_gaps(text)).strip()


def without_tracking(text: str) -> str:
    if "utm_source=" not in text:
        return text
    return _TRACKING.sub(lambda match: match[0][0] if match[1] else "", text)


def _words_of_marker(match: re.Match[str]) -> str:
    """Most markers only cite, but some carry words of the sentence."""
    kind, *arguments = match[1].split("\ue202")
    if arguments and kind in ("url", "video"):
        return arguments[0]
    if arguments and kind in ("entity", "product_entity", "product"):
        try:
            return string(items(json.loads(arguments[0]))[1]) or _GAP
        except (ValueError, IndexError, RecursionError):
            pass
    return _GAP


def _without_tags(text: str) -> str:
    # Code is left alone: an answer about SVG has every right to say <text>.
    pieces = _CODE.split(text)
    if any(_IN_TAG_FORM.search(prose) for prose in pieces[::2]):
        pieces[::2] = map(_prose_without_tags, pieces[::2])
    return "".join(pieces)


def _prose_without_tags(prose: str) -> str:
    # Markdown would show what the tags had indented as code.
    prose = _INDENT_OF_TAG.sub("", prose)
    prose = _ENTITY_TAG.sub(lambda tag: "".join(_ENTITY_NAME.findall(tag[0])[:1]), prose)
    prose = _INLINE_TAG.sub(_GAP, _CITE_TAG.sub(_GAP, prose))
    return _BLANK_LINES.sub("\n\n", _BLOCK_TAG.sub("\n", prose))


def _close_gaps(text: str) -> str:
    first, *rest = text.split(_GAP)
    kept = [first]
    for number, after in enumerate(rest, 1):
        if number < len(rest) and not after.strip(" \t,;"):
            continue  # Only a separator between two markers.
        kept[-1:] = _mend(kept[-1], after)
    return "".join(kept)


def _mend(before: str, after: str) -> list[str]:
    """The text on each side of a removed marker, with no space doubled, stranded or lost."""
    if before.endswith("(") and after.startswith(")"):
        before, after = before[:-1], after[1:]
    trimmed = before.rstrip(" \t")
    if not trimmed or trimmed.endswith("\n"):
        if after.startswith("\n\n") and trimmed.endswith("\n\n"):
            return [trimmed, after[2:]]
        return [before + after.lstrip(" \t")]
    if after[:1].isalnum():
        # Scripts that put no spaces between words get none here.
        needs_space = trimmed != before or (trimmed[-1].isascii() and after[0].isascii())
        return [trimmed, f" {after}" if needs_space else after]
    return [trimmed if after[:1] in ("", *" \t\n.,;:!?)]*_。、，") else before, after]
