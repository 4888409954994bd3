"""A job on another machine: what is sent, doing it there, and what comes back."""

import io
import os
import pickle
import tarfile
import tempfile
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from saggar.engine.host.confinement import Confinement
from saggar.engine.host.context import open_context
from saggar.engine.record.log import RunLog
from saggar.engine.record.progress import Progress
from saggar.engine.turns.admissions import Gate
from saggar.engine.turns.agents import Roster
from saggar.engine.turns.turn import Turns
from saggar.engine.workflow.executor import Job, LocalExecutor
from saggar.engine.workflow.inputs import Handoff
from saggar.engine.workflow.interpreter import TaskResult
from saggar.engine.workflow.runner import Tasks
from saggar.engine.workspace.frozen import Frozen
from saggar.pack.host_env import HostEnv
from saggar.pack.plan import Offer
from saggar.system import files, jsonl, sandbox
from saggar.system.errors import Refused, SaggarError
from saggar.system.jsondata import Json

# These describe the machine, so the driver's would be wrong here.
_OF_THE_MACHINE = ("PATH", "HOME", "TMPDIR")


@dataclass(frozen=True)
class Parcel:
    job: Job
    archive: bytes
    environ: dict[str, str]
    """Only what this job may have."""
    host_env: HostEnv | None
    roster: Roster
    preflight: bool
    rehearsing: bool
    frozen: Frozen
    handoff: Handoff
    confinement: Confinement | None
    limits: Json
    name: str = field(default_factory=lambda: f"saggar-{uuid.uuid4().hex}")

    @classmethod
    def of(cls, job: Job, tasks: Tasks) -> "Parcel":
        context, gate = tasks.context, tasks.turns.gate
        environ = dict(context.environ)
        if tasks.host_env and not job.task.is_turn:
            environ = tasks.host_env.grant(environ)
        return cls(
            job,
            _archive(tasks.folder),
            {name: value for name, value in environ.items() if name not in _OF_THE_MACHINE},
            tasks.host_env,
            replace(gate.roster, plan=replace(gate.roster.plan, tasks=(job.task,))),
            gate.preflight,
            tasks.turns.rehearsing,
            tasks.frozen,
            tasks.handoff,
            context.confinement,
            tasks.log.state.limits,
        )


@dataclass
class Answer(Progress):
    result: TaskResult | SaggarError | None = None
    archive: bytes = b""
    records: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def deliver(self, tasks: Tasks, copy: Path) -> TaskResult:
        for record in self.records:
            tasks.log.append(**record)
        for warning in self.warnings:
            tasks.context.warn_once(warning)
        if isinstance(self.result, SaggarError):
            raise self.result
        assert self.result
        if self.archive:
            _extract(self.archive, copy)
        return self.result


def serve(data: bytes) -> bytes:
    parcel, answer = pickle.loads(data), Answer()
    # Named after the job, so a retry on this machine stops what a killed worker left.
    scratch = Path(tempfile.gettempdir(), parcel.name).resolve()
    scratch.mkdir(mode=0o700, exist_ok=True)
    try:
        _perform(parcel, scratch, answer)
    except SaggarError as error:
        answer.result = error
    finally:
        answer.records = list(jsonl.read(scratch / "log"))[1:]
        files.remove(scratch)
    return pickle.dumps(answer)


def _perform(parcel: Parcel, scratch: Path, answer: Answer) -> None:
    if parcel.confinement and (trouble := sandbox.trouble()):
        raise Refused(f"On a Ray worker, [sandbox] needs bubblewrap, which {trouble}")
    assigned = ["CUDA_VISIBLE_DEVICES"] if parcel.job.task.needs == "gpu" else []
    own = {name: os.environ[name] for name in (*_OF_THE_MACHINE, *assigned) if name in os.environ}
    agent_env, environ = parcel.roster.agent.env, parcel.environ | own
    with open_context(scratch, answer, agent_env, parcel.confinement, environ) as context:
        files.remove(scratch / "log")
        log = RunLog(scratch / "log")
        log.append("start", limits=parcel.limits, overrides={})
        gate = Gate(parcel.roster, answer, parcel.preflight)
        gate.admit_all()
        copy = context.scratch / "workspace"
        _extract(parcel.archive, copy)
        turns = Turns(gate, context, log, parcel.rehearsing)
        tasks = Tasks(
            context,
            log,
            turns,
            parcel.host_env,
            copy,
            parcel.frozen,
            Offer(),
            parcel.handoff,
            LocalExecutor(),
        )
        answer.result = tasks.perform(parcel.job, copy)
        if parcel.job.proposal_prompt:
            answer.archive = _archive(copy)


def _archive(folder: Path) -> bytes:
    def as_is(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if member.isdev() else member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(folder, ".", filter=as_is)
    return buffer.getvalue()


def _extract(data: bytes, folder: Path) -> None:
    def as_ours(member: tarfile.TarInfo, target: str) -> tarfile.TarInfo:
        return tarfile.tar_filter(member, target).replace(
            uid=os.geteuid(), gid=os.getegid(), uname="", gname=""
        )

    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(folder, filter=as_ours)
