"""The two marked lines with which a turn ends: its subject, and the reason for it."""

import re

_MARK = r"^[ \t>*_`#-]*{}[*_`]*:[*_`]*"
_CHANGE, _WHY = _MARK.format("(?:CHANGE|Change)"), _MARK.format("(?:WHY|Why)")
_BULLET = r"[ \t]*(?:[-*+\u2022]|\d{1,2}[.)]) +"
_SUBJECT = re.compile(_CHANGE + r"\s*(.*?\w.*?)[*_\s]*$", re.MULTILINE)
# Up to the subject. Where that came first, up to the next paragraph that is no list.
_REASON = re.compile(
    rf"{_WHY}\s*((?s:.*?)(?={_CHANGE})|(?s:.*?)(?=\n[ \t]*\n(?!{_BULLET})|\Z))", re.MULTILINE
)
_ITEM = re.compile(rf"^{_BULLET}(.*?)([.,;:!?]?)[ \t]*$(?!\n +[^-*+\d\s])", re.MULTILINE)
_MARKS_TRIED = 8
ASK = """
End your answer with these two lines, which become the commit that a maintainer reads. Give no
figures of your own in them, since the judge's are added.

WHY: in two to four sentences, what was slow or wrong, why this is better, and any risk in it.
CHANGE: a subject in the imperative, of under 60 characters.
"""
_ASKED = set(ASK.splitlines()) - {""}


def subject_in(answer: str) -> str:
    return _last(_CHANGE, _SUBJECT, answer)


def reason_in(answer: str) -> str:
    """It is kept on one line, so the items of a list become sentences."""
    return _ITEM.sub(lambda item: item[1] + (item[2] or "."), _last(_WHY, _REASON, answer)).strip()


def _last(mark: str, pattern: re.Pattern[str], answer: str) -> str:
    """A command may have printed its prompt."""
    own = "\n".join(line for line in answer[-65536:].splitlines() if line not in _ASKED)
    marks = [each.start() for each in re.finditer(mark, own, re.MULTILINE)]
    last_first = reversed(marks[-_MARKS_TRIED:])
    return next((found[1] for at in last_first if (found := pattern.match(own, at))), "")
