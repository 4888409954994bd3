"""Handing the kept changes over: a branch for each repository, or else a patch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from saggar.deliver.branch import Brancher, Draft
from saggar.deliver.destination import Destination
from saggar.deliver.lineage import Lineage
from saggar.deliver.messages import Messages
from saggar.deliver.patch import write_patch
from saggar.deliver.pull_request import Forge
from saggar.deliver.reopening import last_run
from saggar.deliver.verify import verify
from saggar.engine import pack_changes
from saggar.engine.host.context import open_context
from saggar.engine.record.commits import MARKER
from saggar.engine.record.progress import Progress
from saggar.engine.record.state_folder import StateFolder
from saggar.engine.workspace.leaks import secrets_added
from saggar.engine.workspace.setup import Marker, Setup
from saggar.engine.workspace.store import Store
from saggar.pack import secrets
from saggar.pack.model import Pack
from saggar.report import markdown, wording
from saggar.report.history import History
from saggar.report.next_steps import to_measure_again
from saggar.system import files
from saggar.system.errors import Failed, Refused
from saggar.system.masking import Mask
from saggar.system.text import counted, listed, one_line


@dataclass(frozen=True)
class Landed:
    """What became of one repository of the workspace."""

    place: str
    repository: str | None = None
    branch: str | None = None
    commits: list[dict[str, str]] = field(default_factory=list)
    """The new ones, each with its `commit` and `subject`."""
    patch: str | None = None
    command: str | None = None
    """None where the source has it all."""
    pull_request: str | None = None
    other_commits: list[dict[str, str]] = field(default_factory=list)
    """Those that are no keeps, and that a merge would bring in. The command then cherry-picks."""
    base: str | None = None
    """The remote's branch that a pull request is against."""
    conflicts: list[str] = field(default_factory=list)
    """The paths in which the command would meet a conflict."""


def land(
    pack: Pack,
    state_dir: Path | None,
    progress: Progress,
    *,
    branch: str | None = None,
    squash: bool = False,
    pr: bool = False,
    unverified: bool = False,
    capabilities: Iterable[str] = (),
) -> list[Landed]:
    """Once there is a verdict, it reads only the log and saggar's commits, and needs no lock."""
    folder = StateFolder.of(pack, state_dir)
    history = last_run(pack, folder)
    _warn_of_doubts(pack, history, progress)
    if history.result.changes and not (unverified or history.start.gate):
        history = _verified(pack, history, progress, capabilities)
    with (
        files.scratch_folder() as scratch,
        open_context(scratch, progress, secrets.of(pack), None) as context,
    ):
        # All is drafted first, so that a refusal leaves no component of a composite landed.
        finishers, names = [], set[tuple[Path, str]]()
        for index, component in enumerate(pack.components):
            setup = Setup(pack, component, folder, context)
            store = Store(folder.stores / str(index), context.watch)
            if (marker := Marker.at(store.path / "settings" / MARKER)) is None:
                raise Refused(f"{store.path} has no record of how the workspace was set up.")
            lineage = Lineage(history, component.place, store, marker.base)
            if finish := _drafted(setup, marker, lineage, names, branch, squash, pr):
                finishers.append(finish)
        if not finishers:
            raise Failed("The run has kept nothing, so there is nothing to land.")
        return [finish() for finish in finishers]


def _verified(
    pack: Pack, history: History, progress: Progress, capabilities: Iterable[str]
) -> History:
    way_out = "To land it all the same, add --unverified."
    if not history.result.verdict:
        try:
            verify(pack, history.folder.path, progress, capabilities=capabilities)
        except (Refused, Failed) as error:
            raise type(error)(f"The result could not be verified. {error} {way_out}") from None
        history = last_run(pack, history.folder)
    said = wording.verdict(history.result)
    if not (history.result.verdict and history.result.verdict.holds):
        steps = to_measure_again(history.result, history.hints)
        advice = "".join(f"{words}:\n  {command}" for words, (command,) in steps)
        raise Failed(f"{said} Nothing was landed. {way_out}", advice)
    progress.note(said)
    return history


def _warn_of_doubts(pack: Pack, history: History, progress: Progress) -> None:
    if list(history.start.commits) != [component.place for component in pack.components]:
        raise Refused(
            "The pack's components have changed since this run began. Put back the originals "
            f"from {history.folder.pack_copy}."
        )
    try:
        pack_changes.allowed_changes(pack, history.start.files, history.folder)
    except pack_changes.JudgeChanged as change:
        progress.warn(f"{change.fact} The figures are those of the run's own judge.")
    if history.state.end is None:
        progress.warn("The run is under way, or was killed. This lands what it has kept so far.")
    if suspect := list(map(str, history.result.suspects)):
        progress.warn(f"These keeps are suspect: {', '.join(suspect)}. Read each before you merge.")


def _drafted(
    setup: Setup,
    marker: Marker,
    lineage: Lineage,
    names: set[tuple[Path, str]],
    branch: str | None,
    squash: bool,
    pr: bool,
) -> Callable[[], Landed] | None:
    """What is left to do for one repository. None where it has nothing kept, now or earlier."""
    if not lineage.commits:
        return None
    to = Destination.of(setup, marker, lineage)
    wants_commits = pr or branch or squash
    if to is None or (not wants_commits and to.has_uncommitted_base(lineage)):
        if pr or branch:
            raise Refused(
                f"{'--pr' if pr else '--branch'} needs a source that git tracks, and that of "
                f"{setup.folder} is none. Without it, saggar writes a patch."
            )
        if written := write_patch(setup, lineage):
            where = str(to.git.folder) if to else None
            return partial(Landed, lineage.place, where, patch=str(written[0]), command=written[1])
        return partial(Landed, lineage.place) if lineage.standing(lineage.head) else None
    forge = Forge.of(to, setup.context) if pr else None
    base = forge.base if forge else None
    brancher = Brancher(lineage, to, Messages.of_run(lineage.history), setup.context, base)
    draft = brancher.draft(branch, squash=squash)
    if draft.is_home:
        return partial(Landed, lineage.place, str(to.git.folder), base=base.label if base else None)
    if draft.landing.commit == (draft.landing.onto or to.start):
        return None
    if (to.git.folder, draft.name) in names:
        raise Refused(
            f"Two components land in {to.git.folder}, and cannot share the branch {draft.name}. "
            "Without --branch, each gets its own."
        )
    names.add((to.git.folder, draft.name))
    own = {each.commit for each in (draft.landing, *brancher.landings)}
    if base:
        _require_no_secrets(to, base.commit, draft.landing.commit, setup.context.mask)
    lease = forge.lease(draft.name, own) if forge else ""
    return partial(_publish, brancher, draft, forge, lease, setup.pack)


def _require_no_secrets(to: Destination, base: str, tip: str, mask: Mask) -> None:
    """A person's edit is not searched for them in the run, nor was a keep of an earlier release."""
    for commit in to.git("rev-list", "--reverse", tip, f"^{base}").split():
        if names := secrets_added(to.git, f"{commit}^", commit, mask):
            subject = one_line(mask.text(_described(to, [commit])[0]["subject"]), 72)
            raise Refused(
                f'"{subject}" adds the value of {listed(sorted(names))}, a secret, so nothing was '
                "pushed. Drop that change, or land without --pr."
            )


def _publish(
    brancher: Brancher, draft: Draft, forge: Forge | None, lease: str, pack: Pack
) -> Landed:
    lineage, to, address = brancher.lineage, brancher.to, None
    brancher.publish(draft)
    if forge:
        standing = lineage.standing(lineage.head)
        title = brancher.messages.title(standing) if standing else "Take out dropped changes"
        body = markdown.render(lineage.history, pack.published)
        address = forge.propose(draft.name, lease, title, body)
    keeps, others = to.unmerged(draft.landing)
    commits, extra = _described(to, draft.commits), _described(to, others)
    command: str | None = None
    if not others:
        command = to.merge_command(draft.name)
    elif keeps:
        command = to.command("cherry-pick", *(each[:12] for each in keeps))
        names = [f'{each["commit"][:8]} "{one_line(each["subject"], 72)}"' for each in extra]
        brancher.context.progress.warn(
            f"The run began on {counted(len(extra), 'commit')} that your branch lacks: "
            f"{listed(names, 10)}. A merge of {draft.name} would bring that in with the keeps."
        )
    folder, base = str(to.git.folder), forge.base.label if forge else None
    if conflicts := to.conflicts(draft.landing) if command and not forge else []:
        brancher.context.progress.warn(
            f"Your code has changed since the run began, so the merge will conflict in "
            f"{listed(conflicts, 10)}. Git will ask you to settle it."
        )
    landed = Landed(lineage.place, folder, draft.name, commits, None, command, address, extra, base)
    return replace(landed, conflicts=conflicts)


def _described(to: Destination, commits: list[str]) -> list[dict[str, str]]:
    if not commits:
        return []
    flags = ["--stdin", "--no-walk=unsorted", "--no-show-signature", "-z", "--format=%s"]
    subjects = to.git("log", *flags, stdin="\n".join(commits).encode()).split("\0")[:-1]
    return [{"commit": c, "subject": s} for c, s in zip(commits, subjects, strict=True)]
