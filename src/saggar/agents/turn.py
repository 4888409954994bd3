"""One turn of an agent CLI. A run, a rehearsal and the canary all take theirs here."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from saggar.agents.adapter import Adapter, Exit, Report, Request
from saggar.system import files, process
from saggar.system.errors import Refused
from saggar.system.jsondata import is_number, parse_object
from saggar.system.text import decode, last_lines
from saggar.system.watch import Watch

Outcome = Literal["done", "auth", "rate-limit", "transport", "rejected", "timeout", "crash"]

_REJECTED = re.compile(
    r"(unknown|unrecognized|unexpected|no such|invalid) (option|argument|flag|(sub)?command|value)"
    r"|flag provided but not defined|argument '.*' is invalid|invalid choice",
    re.IGNORECASE,
)
_CAUSES: dict[Outcome, str] = {
    "auth": r"\b40[13]\b|unauthori[sz]ed|authenticat|api.?key|log(ged)? ?in\b|sign in|auth method",
    "rate-limit": r"\b429\b|rate.?limit|quota|usage limit|too many requests",
    "transport": r"\b5(0[0234]|29)\b|overloaded|connect|network|ENOTFOUND|EAI_AGAIN|fetch failed",
    "timeout": r"time.?out|timed out",
}


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is never the same as zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def since(self, earlier: "Usage", cumulative: Sequence[str]) -> "Usage":
        """One turn's share of counts that run from the start of a conversation."""
        share = asdict(self)
        for name, before in asdict(earlier).items():
            runs_on = ("cost" if name == "cost_usd" else "tokens") in cumulative
            # A total that fell has started again.
            if runs_on and before and share[name] is not None and share[name] >= before:
                share[name] = round(share[name] - before, 10)
        return Usage(**share)


@dataclass(frozen=True)
class Turn:
    outcome: Outcome
    text: str = ""
    """The agent's answer, or the cause of its failure."""
    usage: Usage = Usage()
    conversation: str | None = None


@dataclass(frozen=True)
class Agent:
    """An installed CLI, and the surroundings that it runs in."""

    adapter: Adapter
    executable: Path
    env: Mapping[str, str] = field(repr=False)
    timeout: float
    idle_timeout: float | None = None
    prefix: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    watch: Watch | None = None

    def take_turn(self, request: Request, taps: Sequence[process.Tap] = ()) -> Turn:
        launch = self.adapter.launch(request)
        limit, size = self.adapter.prompt_limit, len(request.prompt.encode())
        if limit and size > limit:
            raise Refused(
                f"{self.adapter.name} takes a prompt of up to {limit:,} bytes, and this one has "
                f"{size:,}. Shorten it, or have it name a file for the agent to read."
            )
        request.notes.mkdir(parents=True, exist_ok=True)
        for name, text in launch.files.items():
            files.write_atomically(request.notes / name, text.encode(), sync=False)
        listener = _Listener(self.adapter)
        try:
            done = process.run(
                [*self.prefix, str(self.executable), *launch.args],
                cwd=request.folder,
                env={**self.env, **launch.env, "PWD": str(request.folder)},
                timeout=self.timeout,
                silence=self.idle_timeout,
                stdin=launch.stdin.encode(),
                cap=8 * process.MIB,
                on_stdout=listener.read,
                taps=taps,
                watch=self.watch,
                descriptors=self.descriptors,
            )
        except OSError as error:
            if error.filename != str(self.executable):
                raise
            return Turn("crash", f"{self.adapter.binary} cannot start: {error.strerror}")
        stdout, stderr = decode(done.stdout), decode(done.stderr)
        if self.adapter.conclude:
            ending = Exit(request=request, code=done.code, stdout=stdout, stderr=stderr)
            self.adapter.conclude(ending, listener.report)
        return listener.verdict(done, last_lines(stderr, 500) or last_lines(stdout, 500))


@dataclass
class _Listener:
    adapter: Adapter
    report: Report = field(default_factory=Report)
    heard_any: bool = False

    def read(self, lines: bytes) -> bool:
        if self.adapter.hear:
            for line in re.findall(rb"(?m)^\{.*", lines):
                # An event of a new shape is passed over; a turn left without a result then fails.
                with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                    self.adapter.hear(parse_object(line), self.report)
                    self.heard_any = True
        return self.report.complete

    def verdict(self, done: process.Finished, said: str) -> Turn:
        """Exit codes lie, so what the CLI said decides."""
        report = self.report
        counts = (report.input_tokens, report.output_tokens, report.cost_usd)
        tokens_in, tokens_out, cost = (n if is_number(n) and n >= 0 else None for n in counts)
        usage = Usage(_whole(tokens_in), _whole(tokens_out), cost)
        conversation = report.conversation if isinstance(report.conversation, str) else None
        if report.complete and not report.error:
            return Turn("done", str(report.text or ""), usage, conversation)
        if done.timed_out and not report.error:
            return Turn("timeout", f"{self.adapter.binary} timed out", usage, conversation)
        complaints = [line.strip() for line in said.splitlines() if _REJECTED.search(line)]
        if complaints and not self.heard_any:
            return Turn("rejected", complaints[0])
        if done.code and not self.heard_any and re.search("^Options:$", said, re.MULTILINE):
            return Turn("rejected", "it printed its help")
        text = str(report.error or "") or last_lines(said, 8)
        causes = (cause for cause, signs in _CAUSES.items() if re.search(signs, text, re.I))
        if not report.error:
            text = f"{self.adapter.binary} {done.ending} without a result.\n{text}".strip()
        return Turn(next(causes, "crash"), text[:4000], usage, conversation)


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)
