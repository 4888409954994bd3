"""Every adapter: the modules in `adapters/`, and those of the `saggar.adapters` entry points."""

import functools
import pkgutil
from importlib import import_module, metadata

from saggar.agents import adapters
from saggar.agents.adapter import Adapter
from saggar.system.errors import Refused
from saggar.system.jsondata import Json
from saggar.system.text import suggestion

HEADERS = ("Agent", "Conversations", "Reports", "Effort", "Rehearsal")


@functools.cache
def built_in() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(adapters.__path__)]


def names() -> list[str]:
    return sorted({*built_in(), *metadata.entry_points(group="saggar.adapters").names})


def get(name: str) -> Adapter:
    if name in built_in():
        adapter: object = import_module(f"{adapters.__name__}.{name}").ADAPTER
    elif name in names():
        entry = metadata.entry_points(group="saggar.adapters")[name]
        try:
            adapter = entry.load()
        except Exception as error:
            raise Refused(f"The adapter {name!r} ({entry.value}) cannot load: {error!r}") from error
    else:
        hint = suggestion(name, names()) or f" The adapters are {', '.join(names())}."
        raise Refused(f"There is no adapter named {name!r}.{hint}")
    if not isinstance(adapter, Adapter) or adapter.name != name:
        raise Refused(f"The entry point {name!r} must be a saggar.adapter.Adapter of that name.")
    return adapter


def facts(adapter: Adapter) -> Json:
    return {
        "name": adapter.name,
        "binary": adapter.binary,
        "install": f"{adapter.install_method} {adapter.package}".strip(),
        "conversations": adapter.conversations,
        "reports": list(adapter.reports),
        "efforts": list(adapter.efforts),
        "rehearsal": adapter.stage is not None,
    }


def cells(row: Json) -> list[str]:
    """An adapter's `facts` under `HEADERS`."""
    efforts = row["efforts"]
    return [
        row["name"],
        "yes" if row["conversations"] else "no",
        ", ".join(row["reports"]) or "nothing",
        f"{efforts[0]} to {efforts[-1]}" if efforts else "no",
        "yes" if row["rehearsal"] else "no",
    ]
