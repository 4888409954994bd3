"""Reading which tests passed, from what a runner prints or from the JUnit files that it writes."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from saggar.engine.host.shell import Command, HostShell, Ran, to_all
from saggar.engine.judging.zero import Ending
from saggar.engine.record.measured import Tallies, Tally
from saggar.system import files
from saggar.system.text import printable

GO_PACKAGES = "go test's packages"
_MOST_MIB = 32
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


class _Runner(NamedTuple):
    """Patterns of whole lines."""

    summary: str | None
    """One for each time that it ran. Without one, the names are counted."""
    passed: str = "(?!)"
    unpassed: str = "(?!)"
    """In both, the groups make a test's name."""


def _pytest_line(ending: str) -> str:
    return rf"(\S+::.+?) {ending}\b.*\]|\[gw\d+\] \[.{{1,20}}\] {ending} (\S+::.+)"


def _unittest_line(ending: str) -> str:
    return rf"\w+ \(([\w.]+)\)(?:\n.*)?? \.\.\. {ending}"


def _go_line(words: str) -> str:
    event = rf'\{{.*"Action":"(?:{words.lower()})","Package":"([^"]*)","Test":"((?:[^"\\]|\\.)*)".*'
    return rf".*--- (?:{words}): (\S+) \([\d.]+s\)|{event}"


def _cargo_line(ending: str) -> str:
    # A doctest is named by its line, which any edit above it moves.
    return rf"test (.+?)(?: ?\(line \d+\))?(?: - [a-z ]+)? \.\.\. {ending}"


_RUNNERS = {
    "pytest": _Runner(
        r"(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+(?:s| seconds)\b.*",
        _pytest_line("PASSED"),
        _pytest_line("(?:SKIPPED|XFAIL|FAILED)"),
    ),
    "unittest": _Runner(
        r"(Ran \d+ tests?) in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(.*)",
        _unittest_line("ok"),
        _unittest_line("(?:skipped .*|expected failure|FAIL|ERROR)"),
    ),
    "go test": _Runner(None, _go_line("PASS"), _go_line("SKIP|FAIL")),
    GO_PACKAGES: _Runner(
        None,
        r"ok  \t(\S+)\t(?!.*no tests to run).*",
        r"(?:ok  |\?   |FAIL)\t(\S+)\t.*\[no test.*",
    ),
    "cargo test": _Runner(
        r"test result: \w+\. (\d+ passed);.*",
        _cargo_line("ok"),
        _cargo_line("(?:ignored.*|FAILED)"),
    ),
    "jest": _Runner(
        r"Tests: +(.*\d+ total)", r" +✓ (.+?)(?: \([\d.]+ m?s\))?", r" +○ skipped (.+)"
    ),
    "vitest": _Runner(
        r" +Tests  (\d+ \w.* \(\d+\)|no tests)", r" ✓ (.+? > .+?)(?: \d+ms)?", r" ↓ (.+? > .+)"
    ),
}
# All that `pytest -qq` prints.
_PROGRESS = r"([.sxXFE]+) *\[ *\d+(?:%|/\d+)\]"


def run(shell: HostShell, command: Command) -> tuple[Ran, Tallies]:
    endings, before = [Ending(None, _MOST_MIB) for _ in range(2)], _xml_files(command.cwd)
    taps = [to_all(each.feed, *command.taps[n : n + 1]) for n, each in enumerate(endings)]
    ran = shell.run(replace(command, taps=taps))
    found = dict(printed_in("\n".join(each.text() for each in endings)))
    written = (path for path, stamp in _xml_files(command.cwd).items() if before.get(path) != stamp)
    if cases := [case for path in written for case in _junit_cases(path)]:
        passed, unpassed = ([n for n, ok in cases if ok == wanted] for wanted in (True, False))
        found = {"JUnit": Tally(len(passed), passed, unpassed)} | found
    return ran, found


def printed_in(text: str) -> Iterator[tuple[str, Tally]]:
    text = text.replace("\r\n", "\n")
    for name, runner in _RUNNERS.items():
        summaries = _lines(runner.summary, text) if runner.summary else []
        if runner.summary and not summaries:
            if name == "pytest" and (marks := _lines(_PROGRESS, text)):
                yield name, Tally("".join(marks).count("."))
            continue
        passed, unpassed = _lines(runner.passed, text), _lines(runner.unpassed, text)
        if summaries or passed or unpassed:
            count = sum(map(_passed_in, summaries)) if summaries else len(passed)
            # A test's own output can break the line that names it.
            yield name, Tally(count, passed, unpassed) if len(passed) == count else Tally(count)


def in_words(found: Tallies) -> str:
    return ", ".join(f"{each.count:,} passed in {runner}" for runner, each in found.items())


def hides_skips(found: Tallies) -> bool:
    return GO_PACKAGES in found and found.keys().isdisjoint(("go test", "JUnit"))


def _lines(pattern: str, text: str) -> list[str]:
    found = re.finditer(rf"^(?:{pattern}) *$", text, re.MULTILINE)
    return [" ".join(filter(None, each.groups())).strip() for each in found]


def _passed_in(summary: str) -> int:
    def total(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, summary)))

    return max(total(r"(\d{1,9}) passed") + total(r"Ran (\d{1,9})") - total(r"=(\d{1,9})"), 0)


def _xml_files(top: Path) -> dict[Path, object]:
    found: dict[Path, object] = {}
    for folder, folders, names in os.walk(top):
        folders[:] = [each for each in folders if each[0] != "." and each not in _NOT_SEARCHED]
        paths = (Path(folder, name) for name in names if name.endswith(".xml"))
        found |= {path: files.stamp(path) for path in paths if not path.is_symlink()}
    return found


def _junit_cases(path: Path) -> Iterable[tuple[str, bool]]:
    """Each one's name, and whether it passed."""
    data = files.read_start(path, _MOST_MIB << 20)
    with contextlib.suppress(ElementTree.ParseError, ValueError, LookupError):
        for case in ElementTree.fromstring(data).iter("testcase") if b"<testsuite" in data else ():
            name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
            endings = {each.tag for each in case} | {case.get("status")}
            yield printable(name), endings.isdisjoint(("skipped", "failure", "error", "notrun"))
