"""How the engine tells its caller what is happening."""

from saggar.engine.record.log import RunState
from saggar.system.jsondata import Json


class Progress:
    """Ignores everything; a view overrides what it shows. Calls can come from any thread."""

    def begin(self, state: RunState) -> None:
        """`state` stays current for the rest of the run."""

    def phase(self, name: str) -> None:
        pass

    def row(self, row: Json) -> None:
        pass

    def task(self, record: Json) -> None:
        pass

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
