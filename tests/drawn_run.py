"""A state folder written event by event, for runs that are too long or too odd to make."""

import contextlib
import fcntl
import json
import random

from saggar.engine.record import events
from saggar.engine.record.candidate import Candidate, CheckResult
from saggar.engine.record.evidence import Evidence, Step
from saggar.engine.record.measured import Case, Reading
from saggar.engine.record.state_folder import StateFolder
from saggar.system import jsonl
from saggar.system.masking import Mask

CHANGES = ("Inline the lexer", "Reuse one buffer", "Skip spaces in bulk", "Cache short keys")


class DrawnRun:
    def __init__(
        self, path, name="parser", goal="Make the parser faster.", objective="ms", **limits
    ):
        self.folder = StateFolder(path)
        self.folder.diffs.mkdir(parents=True)
        self.elapsed, self.last, self.best = 0.0, 0, 0
        self.scores = {0: 100.0}
        self.random = random.Random(1)
        disclosure = {"capabilities": [], "digest": "sha256:0"}
        facts = {"objective": objective, "direction": "lower", "disclosure": disclosure}
        facts |= {"type": "autoresearch", "manifest": "../crucible.toml"}
        self.log(
            events.Started(name=name, goal=goal, time="2026-01-01T22:00", limits=limits, **facts)
        )
        reading = Reading(100, metrics={"ms": 100}, units={"ms": "ms"})
        self.log(events.Settled(candidate=Candidate(0, decision="baseline", reading=reading)))

    def log(self, event):
        record = {"v": 1, "kind": event.kind, **event.as_json(), "elapsed": self.elapsed}
        jsonl.append(self.folder.log, record, sync=False)

    def send(self, parent=0, slot=1, agent="claude", hint=""):
        self.last += 1
        self.log(events.Sent(iter=self.last, parent=parent, slot=slot, agent=agent, hint=hint))
        return self.last

    def say(self, number, text):
        evidence = Evidence(self.folder.evidence / str(number), Mask({}))
        for kind in ("turn", "command"):
            with evidence.recording(Step("task", kind, text), text) as recording:
                recording.taps[0](text.encode())

    def settle(self, number, score, diff="+new\n", reading=None, **facts):
        self.elapsed += self.random.uniform(2, 10)
        self.log(events.TurnEnded(task="propose", outcome="done", cost_usd=self.random.random()))
        (self.folder.diffs / f"{number}.diff").write_text(diff)
        if score is not None:
            self.scores[number] = score
            if score < self.scores[self.best]:
                self.best, facts = number, {"decision": "keep"} | facts
        facts = {"diff": f"diffs/{number}.diff", "evidence": f"evidence/{number}"} | facts
        if suspect := facts.pop("suspect", None):
            facts["checks"] = (CheckResult("warn", suspect, name="suspect"),)
        candidate = Candidate(number, reading=Reading(score, **reading or {}), **facts)
        self.log(events.Settled(candidate=candidate))

    def verify(self, *, holds, cases=None):
        """Each case is its change and the interval of that."""
        cases = cases or {}
        values = {name: Case(10 + 10 * change, "ms") for name, (change, *_) in cases.items()}
        told = [("valid", "pass", ""), ("tests", "pass", "120 passed")]
        told.append(("gain", "pass" if holds else "fail", ""))
        gain = 100 - self.scores[self.best]
        reach = gain * (0.2 if holds else 1.5)
        verdict = events.Verified(
            base={},
            best={},
            holds=holds,
            reason="The gain holds." if holds else "The gain cannot be told from noise.",
            checks=[CheckResult(s, reason, name=name).as_json() for name, s, reason in told],
            before=Reading(100).as_row(),
            after=Reading(self.scores[self.best], cases=values).as_row(),
            interval=[gain - reach, gain + reach],
            pairs=10,
            cases={
                name: {"before": 10, "change": change, "interval": interval}
                for name, (change, *interval) in cases.items()
            },
        )
        self.log(verdict)

    def end(self, outcome="finished"):
        self.log(events.Ended(outcome=outcome, reason="", restored=True, pack_changed=[]))

    def search(self, tries, diff="+new\n"):
        """From recent good tries, so that there are side lines."""
        for _ in range(tries):
            recent = sorted(list(self.scores)[-30:], key=self.scores.get)
            parent = self.random.choice([self.best, *recent[:3]])
            score = self.scores[parent] * self.random.gauss(1.01 + self.last**0.3 / 150, 0.04)
            score = None if self.random.random() < 0.08 else round(score, 3)
            change = self.random.choice(CHANGES)
            self.settle(self.send(parent), score, diff, parent=parent, change=change)

    @contextlib.contextmanager
    def alive(self, **slots):
        with self.folder.live.open("w") as file:
            json.dump({"pid": 1, "phase": "search", "activity": "", "slots": slots}, file)
            file.flush()
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
