"""Seeing a turn through usage limits and outages: by waiting, or by handing it to another agent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from saggar.agents.turn import Turn, at_overage
from saggar.engine.record.events import CutShort, Ending, HandedOver, RunEnds, Waiting, Woke
from saggar.engine.turns.turn import Assignment, Turns
from saggar.pack.task import Task
from saggar.system import process, times
from saggar.system.clock import local_time
from saggar.system.durations import format_duration
from saggar.system.errors import Failed, Refused
from saggar.system.text import gist

_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 900.0
# The vendor's clock and ours may differ a little.
_PAST_THE_RESET = 5.0
# Some CLIs give a reset to the minute only.
_ROUNDING = 70.0
_TICK = 0.2
_CRASHES_FOR_ONE_TRY = 8
# For how long a refused login is tried again. Before any work, a person is likely to be waiting.
_LOGIN_PATIENCE, _FIRST_LOGIN_PATIENCE, _LONGEST_LOGIN_PAUSE = 600.0, 120.0, 60.0
_CAUSES = {
    "rate-limit": "is at its usage limit",
    "transport": "cannot reach its model",
    "auth": "cannot renew its login",
    "crash": "fails",
}
_DEAD_ENDS = {"auth": "is not logged in", "no-credit": "has no credit left"}
CUT_SHORT = """
## An earlier turn was cut short

A usage limit or an outage ended the last turn on this task. Any edits that it made are still in
this folder, as `git status` shows. Carry on from them, or undo them if they lead nowhere.
"""


@dataclass(frozen=True)
class _Outage:
    turn: Turn
    since: float
    until: float
    pause: float
    """What to wait next time, if no time is given."""
    refused_since: float | None = None
    """Set while it is the login that fails."""


@dataclass
class Waits:
    turns: Turns
    _outages: dict[str, _Outage] = field(default_factory=dict)
    """By agent. Threads share them, so that one limit pauses all of that agent's turns."""
    _last_agent: str | None = None
    _may_blame_edits: bool = True
    """A try's own edits can make a CLI crash. If the next try fares no better, they did not."""

    def take(self, work: Assignment) -> Turn:
        """The turn is taken again where it was, so that its edits are there to go on from."""
        return self.see_through(work, self.turns.take)

    def see_through(self, work: Assignment, attempt: Callable[[Assignment], Turn]) -> Turn:
        if self.turns.table.backend == "command":
            return attempt(work)
        choices, may_start_anew = self.turns.admissions.choices(work.task), True
        own, crashes = next(iter(choices)), 0
        while True:
            name = self._first_free(list(choices))
            self.turns.context.progress.phase(work.task.name)
            try:
                turn = attempt(replace(work, task=choices[name]))
                may_lift = self._may_lift(choices[name], turn)
                if not may_lift:
                    self._require_usable(name, work, turn, is_own=name == own)
            except (Failed, Refused) as failure:
                if name == own:
                    raise
                self._leave_out(name, failure.cause)
                continue
            self._heed_overage(name, turn)
            if may_lift:
                self.turns.log.append(CutShort(label=work.evidence.folder.name))
                self._note_outage(name, turn)
                crashes += turn.outcome == "crash"
                if work.task.op and crashes == _CRASHES_FOR_ONE_TRY and self._may_blame_edits:
                    self._may_blame_edits = False
                    return turn
                if CUT_SHORT not in work.prompt:
                    work = replace(work, prompt=work.prompt + CUT_SHORT)
            elif turn.outcome == "overflow" and may_start_anew:
                may_start_anew = False
            else:
                self._note_progress()
                return turn
            self._require_budget()

    def require_login(self, name: str, work: Assignment) -> None:
        """Any other trouble is left to the first turn, and may pass while the baseline is read."""
        while (turn := self.turns.take(work)).outcome == "auth" and self._may_lift(work.task, turn):
            self._note_outage(name, turn)
            self._wait(name, self._outages[name])
        if cause := _DEAD_ENDS.get(turn.outcome):
            raise Failed(f"{name} {cause}. It says: {turn.text}", "Mend that, and then run again.")
        self._outages.pop(name, None)
        self._heed_overage(name, turn)
        if turn.outcome == "rate-limit" and turn.resets_at:
            self._note_outage(name, turn)

    def _may_lift(self, task: Task, turn: Turn) -> bool:
        """No list of a vendor's phrases is complete, so an agent that has worked gets the doubt."""
        name, model, _ = self.turns.admissions.agents.casting(task)
        has_worked = turn.reached_model or (name, model) in self.turns.log.state.have_worked
        if turn.outcome == "crash":
            return has_worked and not self.turns.rehearsing
        if turn.outcome == "auth":
            now, earlier = self.turns.context.clock.now(), self._outages.get(name)
            lasted = now - ((earlier.refused_since if earlier else None) or now)
            if has_worked:
                return lasted < _LOGIN_PATIENCE
            return turn.may_renew and lasted < _FIRST_LOGIN_PATIENCE
        return turn.outcome in _CAUSES

    def _heed_overage(self, name: str, turn: Turn) -> None:
        if turn.overage and self.turns.log.state.limits.max_cost is not None:
            self.turns.context.warn_once(
                f"{name} is past its subscription's limit, and goes on as extra usage, which is "
                "charged, up to --max-cost."
            )
        elif turn.overage and turn.outcome == "done":
            self._note_outage(name, at_overage(turn.resets_at))

    def _require_usable(self, name: str, work: Assignment, turn: Turn, *, is_own: bool) -> None:
        if cause := _DEAD_ENDS.get(turn.outcome):
            self.turns.log.append(CutShort(label=work.evidence.folder.name))
            advice = "Mend that, and then go on with --resume."
            raise Failed(f"{name} {cause}. It says: {turn.text}", advice)
        if turn.outcome == "crash" and not is_own:
            raise Failed(f"{name} failed. It says: {turn.text}")

    def _leave_out(self, name: str, cause: str) -> None:
        self.turns.context.warn_once(f"A fallback is left out: {gist(cause, 400)}")
        self._outages[name] = _Outage(Turn("crash"), math.inf, math.inf, 0)
        self._require_budget()

    def _require_budget(self) -> None:
        if spent := self.turns.log.limit_reached():
            raise RunEnds(Ending("budget", spent))

    def _note_progress(self) -> None:
        """--max-wait bounds the time in which no agent can work, so it starts again."""
        now, self._may_blame_edits = self.turns.context.clock.now(), True
        for other, outage in list(self._outages.items()):
            if outage.until <= now:
                self._outages.pop(other, None)
            else:
                self._outages[other] = replace(outage, since=now)

    def _note_outage(self, name: str, turn: Turn) -> None:
        now, earlier = self.turns.context.clock.now(), self._outages.get(name)
        since, pause = (earlier.since, earlier.pause) if earlier else (now, _FIRST_PAUSE)
        if turn.outcome == "auth":
            # Timed by itself, since a token often expires during a long wait for a limit.
            began = (earlier.refused_since if earlier else None) or now
            until = now + min(max(now - began, _FIRST_PAUSE), _LONGEST_LOGIN_PAUSE)
            self._outages[name] = _Outage(turn, since, until, pause, began)
        elif turn.resets_at and turn.resets_at > now:
            self._outages[name] = _Outage(turn, since, turn.resets_at + _PAST_THE_RESET, pause)
        elif turn.resets_at and now < turn.resets_at + _ROUNDING:
            self._outages[name] = _Outage(replace(turn, resets_at=None), since, now + 10, pause)
        else:
            turn = replace(turn, resets_at=None)
            self._outages[name] = _Outage(turn, since, now + pause, min(2 * pause, _LONGEST_PAUSE))

    def _first_free(self, names: list[str]) -> str:
        now = self.turns.context.clock.now()
        outages = {
            name: out for name in names if (out := self._outages.get(name)) and out.until > now
        }
        name = next((name for name in names if name not in outages), None)
        if name is None:
            name = min(names, key=lambda name: outages[name].until)
            self._wait(name, outages[name])
        if name != (self._last_agent if self._last_agent in names else names[0]):
            self.turns.log.append(HandedOver(to=name, own=names[0]))
        self._last_agent = name
        return name

    def _wait(self, name: str, outage: _Outage) -> None:
        context, log, turn = self.turns.context, self.turns.log, outage.turn
        now, limits = context.clock.now(), log.state.limits
        cause, until = f"{name} {_CAUSES[turn.outcome]}", outage.until
        last_try = outage.since + limits.max_wait
        if turn.resets_at and turn.resets_at > min(last_try, now + log.time_left):
            limit = "--max-wait" if turn.resets_at > last_try else "this run's time"
            cause += f" until {local_time(turn.resets_at, now)}"
            reason = f"{cause}, which is past {limit}. Go on then with --resume"
            raise RunEnds(Ending("budget", reason), cause)
        if not turn.resets_at:
            if now >= last_try:
                lasted = format_duration(now - outage.since)
                raise RunEnds(
                    Ending("stalled", f"after {lasted}, {cause} still. It says: {turn.text}")
                )
            until = min(until, last_try, now + log.time_left)
        log.append(
            Waiting(
                harness=name,
                outcome=turn.outcome,
                cause=cause,
                reason=turn.text,
                until=times.format_epoch(until),
            )
        )
        context.progress.phase("wait")
        # By the wall clock and in short steps, so that a laptop's sleep does not lengthen it.
        while (left := until - context.clock.now()) > 0:
            process.raise_if_cancelled()
            context.stop_if_asked()
            context.clock.sleep(min(left, _TICK))
        log.append(Woke())
        if spent := log.limit_reached():
            raise RunEnds(Ending("budget", f"{spent}, while {cause}"))
