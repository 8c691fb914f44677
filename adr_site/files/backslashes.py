r"""LaTeX that was typed into JSON with single backslashes, where \frac is a form feed and "rac"."""

import re

_END = "(?![a-zA-Z])"
# Commands that start like one of JSON's escapes. No real text has that character and then the rest.
_SURE = (
    "(?:b(?:ackslash|ar|ecause|egin|eta|f|ig[a-z]*|inom|m|mod|old[a-z]+|ot|oxed|reve|ullet)"
    "|f(?:box|lat|orall|rac)|nabla|notin|r(?:angle|ceil|floor|ho|ight[a-z]*|m|vert)"
    r"|t(?:ext(?:bf|it|rm|sf|tt|style|(?=\{))|frac|herefore|heta|ilde|imes|riangle))" + _END
)
# These may also be a line break or a tab before a short word.
_LIKELY = r"(?:n(?:e|eg|eq|i|ot|u)|t(?:ag|an|anh|au|o|op))(?![a-zA-Z.])"
# What neither JSON nor Python writes after a backslash.
_NO_ESCAPE = r"(?:[^\"'\\/bfnrtuUx\n]|[uUx](?![0-9a-fA-F]{2}))"

_TYPED = re.compile(rf"\\(?<!\\\\)(?:{_SURE}|{_NO_ESCAPE})")
_IN_FORMULA = re.compile(
    rf'\$(?<![^\s"\'(]\$)(?![\s\d$])[^$"]{{0,80}}?(?<!\\)\\{_LIKELY}[^$"]{{0,80}}(?<!\s)\$(?!\$)'
)
_BACKSLASH = re.compile(rf"\\\\|\\(?={_SURE}|{_LIKELY}|{_NO_ESCAPE})")


def with_backslashes_kept(text: str) -> str:
    """JSON that a program wrote comes back as it is."""
    if _TYPED.search(text) or _IN_FORMULA.search(text):
        return _BACKSLASH.sub(r"\\\\", text)
    return text
