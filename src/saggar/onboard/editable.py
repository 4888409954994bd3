"""Writing [workspace].editable: from `--edit`, or as all but what the judge relies on."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from saggar.onboard import judges_files
from saggar.onboard.code import Code
from saggar.onboard.draft import Draft
from saggar.pack.fields import check_pattern
from saggar.system.errors import Refused
from saggar.system.patterns import matcher
from saggar.system.text import listed, suggestion


def chosen(typed: Sequence[str], code: Code, draft: Draft) -> list[str]:
    patterns = [_pattern(each, code) for each in typed]
    known = {*code.paths, *map(os.path.dirname, code.paths)}
    idle = [
        f"--edit {text!r} matches no file that the workspace would have."
        + (" Commit it first." if any(map(matches, code.uncommitted)) else suggestion(text, known))
        for text, pattern in zip(typed, patterns, strict=True)
        if not any(map(matches := matcher([pattern.removeprefix("!")]), code.paths))
    ]
    if not any(map(matcher(patterns), code.paths)):
        raise Refused("\n".join(idle) or "--edit leaves no file to edit. The last match wins.")
    draft.warnings += idle
    return _without_obeyed(patterns, code, draft)


def _without_obeyed(patterns: list[str], code: Code, draft: Draft) -> list[str]:
    """A new `conftest.py` anywhere can switch the tests off. A file that was named stays free."""
    one_file = set(map(exactly, code.paths))
    allowing = [each for each in patterns if not each.startswith("!")]
    obeyed = [each for each in judges_files.obeyed_in(code.paths) if each not in patterns]
    if not obeyed or one_file.issuperset(allowing):
        return patterns
    is_obeyed, may_edit = matcher(obeyed), matcher(patterns)
    named = [
        each
        for each in allowing
        if each in one_file or not glob.has_magic(each)
        if is_obeyed(each.lstrip("/")) and may_edit(each.lstrip("/"))
    ]
    patterns = [*patterns, *(f"!{each}" for each in obeyed), *named]
    if not any(map(matcher(patterns), code.paths)):
        raise Refused(
            "--edit matches only files that configure the tests or the build. To let the agent "
            "change one, give --edit its path."
        )
    draft.notes.append(
        f"Froze what could rig the tests or the build, even within --edit: {listed(obeyed)}. "
        "To free such a file, end [workspace].editable with its path."
    )
    return patterns


def warn_of_reach(
    patterns: list[str], code: Code, named: Collection[str], imports: Collection[str], draft: Draft
) -> None:
    """`imports` are the folders where the judge's Python looks for modules first."""
    may_edit, is_judges = matcher(patterns), matcher(judges_files.patterns_for(code.paths))
    covered = [
        path
        for path in sorted(code.paths)
        if may_edit(path) and (is_judges(path) or path in named) and exactly(path) not in patterns
    ]
    if covered:
        draft.warnings.append(
            f"--edit covers {listed(covered)}, so the agent could win by changing the judge. "
            f"Narrow [workspace].editable, or end it with entries such as "
            f'"!{exactly(covered[0])}".'
        )
    if shadows := list(filter(may_edit, (os.path.join(each, "json.py") for each in imports))):
        draft.warnings.append(
            f"--edit lets the agent add {shadows[0]}, which the judge would import in place of "
            "Python's own. Have [workspace].editable name the files of that folder one by one."
        )


def all_but_the_judge(
    code: Code, named: Collection[str], imports: Collection[str], draft: Draft
) -> list[str]:
    frozen = judges_files.patterns_for(code.paths)
    frozen += [exactly(path) for path in named if not matcher(frozen)(path)]
    is_frozen = matcher(frozen)
    free = [path for path in code.paths if not is_frozen(path)]
    # A new json.py or json/ there would be imported in place of Python's own.
    closed = [each for each in sorted(imports) if not (each and is_frozen(f"{each}/"))]
    patterns = [] if "" in closed else ["*"]
    for folder in closed:
        patterns += [f"!{exactly(folder)}/"] if folder else []
        patterns += sorted(set(_entries(folder, free)))
    patterns += [f"!{each}" for each in frozen]
    if not any(map(matcher(patterns), code.paths)):
        raise Refused(
            "Every file is a test, or is named by a command, so nothing is left to improve. "
            "Say what the agent may change, with --edit."
        )
    names = judges_files.names_in([*code.paths, *named])
    present = [each for each in frozen if each[0] == "/" or judges_files.is_among(each, names)]
    if present:
        draft.notes.append(
            "Froze the tests, their configuration and the files that the commands name: "
            f"{', '.join(each.removeprefix('/') for each in present)}. "
            "If one of those is the code to improve, change [workspace].editable."
        )
    if closed:
        places = listed([f"{each}/" if each else "the top folder" for each in closed])
        draft.notes.append(
            f"The agent can add nothing to {places}, where the judge's Python looks for modules."
        )
    return patterns


def exactly(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[]| $)", r"\\\1", path)


def _entries(folder: str, paths: Collection[str]) -> Iterator[str]:
    for path in map(PurePosixPath, paths):
        if path.is_relative_to(folder):
            first, *rest = path.relative_to(folder).parts
            if not first.startswith("."):
                yield exactly(os.path.join(folder, first)) + "/" * bool(rest)


def _pattern(typed: str, code: Code) -> str:
    """A path, from the code's top or from here, means that path and no other of its name."""
    sign, text = ("!", typed[1:]) if typed.startswith("!") else ("", typed)
    here = Path(os.path.realpath(os.path.expanduser(text)))
    leaves_the_top = text.startswith(("/", "../", "~/")) or not here.is_relative_to(Path.cwd())
    leads_in = not Path.cwd().is_relative_to(code.folder) and "/" in text
    if (leaves_the_top or leads_in) and here.is_relative_to(code.folder):
        text = f"./{here.relative_to(code.folder)}"
    path = os.path.normpath(text).lstrip("/")
    if path.partition("/")[0] == "..":
        raise Refused(f"--edit {typed!r} is outside the code. Paths start at --repo.")
    if text and path == ".":
        text = "*"
    elif code.has(path):
        text = exactly(path) + "/" * (path not in code.paths)
    elif text.startswith("./"):
        text = text[1:]
    try:
        return check_pattern(sign + text)
    except ValueError as error:
        raise Refused(f"--edit {error}") from None
