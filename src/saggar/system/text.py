"""Text from people and programs: decoding it, shortening it and making it safe to show."""

import codecs
import difflib
import re
from collections.abc import Iterable, Sequence

_ESCAPE = re.compile(
    r"\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # strings, such as links and titles
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[ -/]*[0-~]"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A merge may make a commit's message of a pull request's body, and there code is no shelter.
_ALIVE_IN_CODE = re.compile(
    r"(?i)#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)|\[(?=(?:skip|no|ci|actions)[ -])"
)
# A forge offers a commit's body as a pull request's. `Vec<u8>` and `i<n` do no harm there.
_TAG = r"<(?=[/!?]|\w+[\s/][^<>]*=[^<>]*>)|(?<![\w`])<(?=[a-z])"
_ALIVE_IN_A_COMMIT = re.compile(rf"{_ALIVE_IN_CODE.pattern}|:(?=//)|\bwww(?=\.)|{_TAG}")
_ALIVE = re.compile(rf"{_ALIVE_IN_A_COMMIT.pattern}|@(?=\w)|<(?=[a-z])")
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@+(?=\w)")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
_MARKUP = re.compile(r"[\\*~$\[\]<&]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#>]))")
_CUT = "\n[... cut ...]\n"


def decode_document(data: bytes) -> str:
    """Text as editors save it: UTF-8 with or without a BOM, UTF-16 with one, any line ends."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub("\r\n?", "\n", data.decode("utf-16" if utf16 else "utf-8-sig"))


def decode(data: bytes | bytearray) -> str:
    """What a program printed, which need not be text."""
    return data.decode(errors="replace")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text or "\x9b" in text else text


def printable(text: str) -> str:
    """Without terminal escapes or control characters, but for newlines and tabs."""
    return _CONTROL.sub("", without_escapes(text))


def one_line(text: str, limit: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def gist(text: str, limit: int) -> str:
    """The first line and the last, which is where a traceback names its cause."""
    first, *rest = text.strip().split("\n")
    return one_line(" ".join([first, *rest[-1:]]), limit)


def last_lines(text: str, count: int) -> str:
    lines = [line for line in printable(text[-65536:]).splitlines() if line.strip()]
    return "\n".join(line[:500] for line in lines[-count:])


def ends(text: str, size: int) -> str:
    """At most `size` bytes: the start, and more of the end, where a failure is summed up."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    third = max(size - len(_CUT), 0) // 3
    head, tail = data[:third], data[len(data) - 2 * third :]
    return head.decode(errors="ignore") + _CUT + tail.decode(errors="ignore")


def fenced(text: str, language: str = "") -> str:
    """As a Markdown code block that nothing in the text can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def markdown_text(text: str) -> str:
    """So that it makes no HTML, link or image."""
    return re.sub(r"(\\*)\[", r"\1\1\\[", text).replace("<", "&lt;")


def markdown_code(text: str, limit: int = 80) -> str:
    """A code span on one line, or nothing for no text."""
    line = one_line(text.replace("`", ""), limit)
    return line and f"`{line}`"


def markdown_prose(line: str) -> str:
    """It renders as the same words, with its code spans as code, and a forge acts on none."""

    def escaped(words: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", _ALIVE.sub(r"\g<0> ", words)).replace("`", "&grave;")

    line, parts, at = _without_orders(line), [], 0
    for span in _CODE_SPAN.finditer(line):
        parts += [escaped(line[at : span.start()]), _ALIVE_IN_CODE.sub(r"\g<0> ", span[0])]
        at = span.end()
    return _BLOCK_START.sub(r"\1\\", "".join([*parts, escaped(line[at:])]))


def inert(text: str) -> str:
    """On one line, and such that git and a forge act on nothing in it: no mention, reference to
    an issue, link, trailer, tag, or order to skip CI or to squash. A decorator needs no @."""
    return _ALIVE_IN_A_COMMIT.sub(r"\g<0> ", _without_orders(_MENTION.sub("", printable(text))))


def _without_orders(text: str) -> str:
    return re.sub(
        r"(?i)(?<=-by):+|(?<=^fixup)!|(?<=^squash)!|(?<=^amend)!", "", one_line(text, 2000)
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or nothing."""
    nearest = difflib.get_close_matches(word[:100].lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def replace_section(page: str, name: str, body: str) -> str:
    """Replace what stands between a Markdown page's two markers. ValueError if it lacks them."""
    begin, end = f"<!-- {name}:begin -->", f"<!-- {name}:end -->"
    if page.count(begin) != 1 or page.count(end) != 1 or page.index(begin) > page.index(end):
        raise ValueError(f"it needs one {begin} line, and after it one {end} line")
    section = f"{begin}\n{body}\n".replace("\n", "\r\n" if "\r\n" in page else "\n")
    return page[: page.index(begin)] + section + page[page.index(end) :]


def markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([markdown_row(headers), "|" + "---|" * len(headers), *map(markdown_row, rows)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
