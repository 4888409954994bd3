"""An append-only file of JSON lines, each under an HMAC that covers the one before.

A seal beside it, also under an HMAC, gives its head and length, so that a cut tail shows.
"""

import hmac
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from saggar.system import files
from saggar.system.errors import Refused, SaggarError
from saggar.system.jsondata import Json

VERSION = 1
GENESIS = "0" * 64
_LONGEST_LINE = 1 << 16


def signed(body: Json, key: bytes) -> Json:
    return body | {"hmac": hmac.new(key, encode(body), "sha256").hexdigest()}


def is_signed(record: Json, key: bytes) -> bool:
    return record == signed({name: v for name, v in record.items() if name != "hmac"}, key)


def linked(body: Json, previous: Json | None, key: bytes) -> Json:
    place = (previous["seq"] + 1, previous["hmac"]) if previous else (1, GENESIS)
    return signed({"v": VERSION, "seq": place[0], "prev": place[1], **body}, key)


def encode(record: Json) -> bytes:
    return json.dumps(record, sort_keys=True, separators=(",", ":")).encode() + b"\n"


@dataclass(frozen=True)
class Chain:
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "chain.jsonl"

    @property
    def seal_path(self) -> Path:
        return self.folder / "seal.json"

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def extension(self, bodies: Iterable[Json], key: bytes) -> Json:
        """All that `extend` needs, so that it can be written down first and replayed."""
        last, lines = self.sealed_head(key), bytearray()
        for body in bodies:
            last = linked(body, last, key)
            lines += encode(last)
        assert last
        seal = {"v": VERSION, "count": last["seq"], "head": last["hmac"], "key": _key_id(key)}
        seal["size"] = self.size + len(lines)
        return {"at": self.size, "lines": lines.decode(), "seal": signed(seal, key)}

    def extend(self, extension: Json) -> None:
        """Safe to repeat after a kill."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = extension["lines"].encode()
        with self.path.open("a+b") as file:
            there = os.pread(file.fileno(), len(lines) + 1, extension["at"])
            if file.tell() < extension["at"] or not lines.startswith(there):
                raise self._broken("it changed during an interrupted run")
            file.write(lines[len(there) :])
            file.flush()
            os.fsync(file.fileno())
        files.write_atomically(self.seal_path, encode(extension["seal"]))

    def sealed_head(self, key: bytes) -> Json | None:
        """The last entry, from the file's tail alone. Raises if the chain is broken there."""
        if not (self.size or self.seal_path.exists()):
            return None
        seal = self._seal()
        if seal and seal["key"] != _key_id(key):
            raise Refused(
                f"The chain in {self.folder} has another key. Set SAGGAR_AUDIT_KEY to it."
            )
        if not (seal and is_signed(seal, key) and seal["size"] == self.size):
            raise self._broken("it does not match its seal")
        with self.path.open("rb") as file:
            file.seek(max(0, self.size - _LONGEST_LINE))
            last = _entry(file.read().splitlines(keepends=True)[-1])
        if not (last and is_signed(last, key) and last["hmac"] == seal["head"]):
            raise self._broken("its last entry is not the sealed one")
        return last

    def entries(self, start: int = 0) -> Iterator[Json | None]:
        """From a byte offset. None stands for a line that is no entry."""
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(start)
                while line := file.readline(_LONGEST_LINE):
                    yield _entry(line)

    def verified(self, key: bytes | None, report: Callable[[str], None]) -> Iterator[Json]:
        """Every readable entry, reporting each fault on the way."""
        seal = self._seal()
        if key and seal and seal["key"] != _key_id(key):
            report("chain: wrong key: this is not the key that sealed it, so no HMAC was checked")
            key = None
        last: Json | None = {"seq": 0, "hmac": GENESIS}
        for number, entry in enumerate(self.entries(), 1):
            if entry is None:
                report(f"chain line {number}: edited: it is not an entry as saggar writes one")
            elif key and not is_signed(entry, key):
                report(f"chain line {number}: edited: its HMAC does not match")
            elif last and (entry["seq"], entry["prev"]) != (last["seq"] + 1, last["hmac"]):
                report(
                    f"chain line {number}: removed or reordered: "
                    f"entry {entry['seq']} does not follow entry {last['seq']}"
                )
            last = entry
            if entry:
                yield entry
        if seal is None or (key and not is_signed(seal, key)):
            report(f"chain: its seal is {'edited' if self.seal_path.exists() else 'missing'}")
        elif last and (last["seq"], last["hmac"]) != (seal["count"], seal["head"]):
            fault = f"cut or extended: it ends at entry {last['seq']}" if last["seq"] else "emptied"
            report(f"chain: {fault}, and its seal is of {seal['count']} entries")

    def _seal(self) -> Json | None:
        data = self.seal_path.read_bytes() if self.seal_path.exists() else b""
        return _record(data, {"count": int, "size": int, "head": str, "key": str})

    def _broken(self, cause: str) -> SaggarError:
        return SaggarError(
            f"The chain in {self.folder} is broken: {cause}. saggar will not seal it again. "
            "See `saggar canary verify`; then restore it, or begin in another --dir."
        )


def _key_id(key: bytes) -> str:
    return hmac.new(key, b"key id", "sha256").hexdigest()[:16]


def _entry(line: bytes) -> Json | None:
    return _record(line, {"seq": int, "prev": str, "hmac": str})


def _record(line: bytes, shape: dict[str, type]) -> Json | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if isinstance(record, dict) and encode(record) == line and record.get("v") == VERSION:
        return record if all(type(record.get(name)) is shape[name] for name in shape) else None
    return None
