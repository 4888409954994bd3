"""Running the benchmark under a profiler, apart from any reading."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from saggar.engine.judging.calls.shipping import MALFORMED
from saggar.engine.judging.errand import Errand, Outcome
from saggar.engine.judging.profilers import PROFILERS, folded
from saggar.engine.judging.profilers.profiler import OUT, Samples
from saggar.engine.judging.sources import Sources
from saggar.engine.judging.timing import WALL
from saggar.engine.record.candidate import Commits
from saggar.engine.record.measured import Reading
from saggar.engine.record.profile import Profile, Stack
from saggar.engine.workspace.checkout import Checkout
from saggar.pack.model import Pack
from saggar.system.masking import Mask
from saggar.system.text import decode, ends, gist, printable

_LONGEST = 300
_LEAST_SECONDS, _MOST_REPEATS = 0.5, 10
_TEXT_SIZE = 6000
_ROOT = "root"


class NoProfile(Exception):
    """Says why."""


@dataclass(frozen=True)
class Profiling:
    pack: Pack
    checkout: Checkout
    commits: Commits
    reading: Reading
    """Of those commits."""
    run: Callable[[Errand], Outcome]
    mask: Mask

    def by(self, name: str | None) -> Profile:
        """By that profiler, or else by profile_cmd. Raises NoProfile."""
        ran = self.run(self._errand(name))
        last_words = gist(ran.output, 300)
        if name is None and (printed := decode(ran.stdout)).strip() and not ran.failure:
            if not folded.are_in(printed):
                return Profile(
                    "profile_cmd", text=ends(printable(self.mask.text(printed)), _TEXT_SIZE)
                )
            samples = list(folded.read(printed))
        else:
            samples = self._samples(name, ran) if name else []
        profile = self._placed(name or "profile_cmd", samples, decode(ran.left.get(_ROOT, b"")))
        if not profile.stacks or (ran.failure and not (name and PROFILERS[name].fails_at_times)):
            failure = f"{name or 'profile_cmd'} {ran.failure or 'took no samples'}"
            raise NoProfile(f"{failure}: {last_words}" if ran.failure and last_words else failure)
        # A harness's own work is no part of the score.
        table = self.pack.manifest.judge
        cases = [case for case in self.reading.cases if table and table.in_focus(case)]
        inner = profile.within(cases)
        is_all_there = inner and 2 * inner.whole * inner.editable_share >= (
            profile.whole * profile.editable_share * len(cases) / len(self.reading.cases)
        )
        return inner if inner and is_all_there else profile

    def _errand(self, name: str | None) -> Errand:
        table = self.pack.manifest.judge
        assert table
        seconds = self.reading.metrics.get(WALL, _LEAST_SECONDS)
        timeout = max(_LONGEST, 3 * seconds)
        start = f"pwd -P > {OUT}/{_ROOT}\n"
        if name is None:
            text = start + (table.profile_cmd or "")
            # It may build with other flags, and no reading must find that build in the cache.
            return Errand("profile", text, given={}, timeout=table.timeout or timeout, hidden=())
        profiler = PROFILERS[name]
        if seconds * profiler.slowdown > timeout:
            raise NoProfile(f"{name} would take too long on this benchmark")
        # A quick benchmark gives too few samples in one go.
        count = math.ceil(_LEAST_SECONDS / max(seconds * profiler.slowdown, 1e-3))
        repeats = " ".join(map(str, range(min(count, _MOST_REPEATS))))
        # Some harnesses refuse to write over their last results.
        clear = f"rm -f -- {shlex.quote(table.metric_file)}; " if table.metric_file else ""
        command = f"for _ in {repeats}; do {clear}(\n{table.measure_cmd}\n) || exit; done"
        text = start + profiler.command(command)
        return Errand("profile", text, given=profiler.given(), timeout=timeout)

    def _samples(self, name: str, ran: Outcome) -> list[tuple[Stack, float]]:
        texts = (decode(data) for file, data in ran.left.items() if file != _ROOT)
        try:
            return [each for text in texts for each in PROFILERS[name].read(text)]
        except MALFORMED:
            raise NoProfile(f"what {name} wrote is damaged") from None

    def _placed(self, name: str, samples: Samples, root: str) -> Profile:
        weights = defaultdict[Stack, float](float)
        for stack, weight in samples:
            if stack and 0 < weight < math.inf:
                weights[stack] += weight
        sources = Sources(self.pack, self.checkout, self.commits, root.rstrip("\n"), self.mask)
        placed = sources.placed(frame for stack in weights for frame in stack)
        stacks = defaultdict[Stack, float](float)
        for stack, weight in weights.items():
            # A function that recurs counts once, where it was last called.
            last = {placed[frame][:2]: n for n, frame in enumerate(stack)}
            stacks[tuple(placed[stack[n]] for n in sorted(last.values()))] += weight
        files = {frame.file for frame in placed.values()}
        return Profile(name, dict(stacks), frozenset(filter(sources.is_editable, files)))
