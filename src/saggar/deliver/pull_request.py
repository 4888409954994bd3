"""Pushing a landed branch to GitHub, and opening a pull request for it."""

import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from saggar.canary.github import GitHub
from saggar.deliver.destination import Destination
from saggar.system import process
from saggar.system.errors import Refused, SaggarError
from saggar.system.masking import Mask
from saggar.system.text import decode

_HOSTED = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^@/]+@)?(?P<host>\w[\w.-]*)(?::\d+/|:|(?<=\w)/)"
    r"(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)
_GITHUB = "github.com"


@dataclass(frozen=True)
class Forge:
    to: Destination
    remote: str
    base: str
    github: GitHub

    @classmethod
    def of(cls, to: Destination, environ: Mapping[str, str]) -> "Forge":
        """Refuses what is missing, before any branch is made."""
        base = _base(to)
        remote = to.url or to.git.ask("config", f"branch.{base}.remote") or "origin"
        url = to.url or to.git.ask("config", f"remote.{remote}.url")
        if not url:
            raise Refused(f"--pr pushes to the remote {remote}, and {to.git.folder} has none.")
        hosted = _HOSTED.fullmatch(url) if ":" in url else None
        host = hosted["host"] if hosted else _GITHUB
        name = hosted["name"] if hosted else environ.get("GITHUB_REPOSITORY")
        # A token goes to no host that the user has not named as GitHub.
        if not name or (host != _GITHUB and not environ.get("GITHUB_API_URL")):
            raise Refused(
                f"--pr needs a remote on {_GITHUB}, and that of {to.git.folder} is not. For GitHub "
                "Enterprise, set GITHUB_API_URL. For a remote whose address does not name the "
                "repository, set GITHUB_REPOSITORY to OWNER/NAME."
            )
        settings = {"GITHUB_REPOSITORY": name, "GITHUB_TOKEN": _token(host, environ)}
        return cls(to, remote, base, GitHub({**environ, **settings}))

    def propose(self, branch: str, own: Collection[str], title: str, body: str, mask: Mask) -> str:
        """Returns its address. The remote's branch is replaced only at one of the `own` commits."""
        git, ref = self.to.git, f"refs/heads/{branch}"
        theirs = (git.ask("ls-remote", "--", self.remote, ref) or "").partition("\t")[0]
        lease = theirs if theirs in own else ""
        pushes = [["push", f"--force-with-lease={ref}:{lease}", "--", self.remote, f"{ref}:{ref}"]]
        if self.to.source is None and (git.folder / "lfs").is_dir():
            # saggar's own repository has no hook that would upload them.
            pushes.insert(0, ["lfs", "push", self.remote, branch])
        if theirs and not lease:
            raise Refused(
                f"The remote has a branch {branch} that is not as `land` left it, so nothing was "
                "pushed. Give another --branch."
            )
        for push in pushes:
            if said := git.complaint(*push):
                raise SaggarError(f"{branch} is made, but could not be pushed: {mask.text(said)}")
        return str(self.github.ensure_pull_request(branch, self.base, title, body)["html_url"])


def _base(to: Destination) -> str:
    """The branch that the pull request is against."""
    if to.url:
        if to.ref and to.git.ask("ls-remote", "--", to.url, f"refs/heads/{to.ref}"):
            return to.ref
        head = to.git.ask("ls-remote", "--symref", "--", to.url, "HEAD") or ""
        base = "".join(re.findall(r"^ref: refs/heads/(\S+)", head))
    elif to.ref and to.tip(to.ref):
        return to.ref
    else:
        base = (to.git.ask("symbolic-ref", "HEAD") or "").removeprefix("refs/heads/")
    if not base:
        raise Refused(
            "--pr needs a branch to propose the changes to, and found none. Check one out in the "
            "source, or see that git can reach [repo].url."
        )
    return base


def _token(host: str, environ: Mapping[str, str]) -> str:
    token = environ.get("GH_TOKEN") or environ.get("GITHUB_TOKEN")
    if not token and (gh := shutil.which("gh", path=environ.get("PATH"))):
        asked = [gh, "auth", "token", "--hostname", host]
        done = process.run(asked, cwd=Path.cwd(), env=environ, timeout=30)
        token = decode(done.stdout).strip() if done.ok else None
    if not token:
        raise Refused("--pr needs a token. Set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`.")
    return token
