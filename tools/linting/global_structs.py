"""Host code may see only one struct of each global name.

The headers that kernels share with the host are C, so their structs are global unless they say
otherwise. Two of one name break the one-definition rule, and only an unoptimised build shows it.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from linting.project import with_includes

_NAMESPACE = re.compile(r"^(WS_BEGIN_NAMESPACE|namespace)\b", re.MULTILINE)
_STRUCT = re.compile(r"^(?:struct (\w+) \{|\} (\w+);)", re.MULTILINE)


def clashes(host_sources: Iterable[Path]) -> list[str]:
    reached = {path for source in host_sources for path in with_includes(source)}
    first_seen: dict[str, Path] = {}
    found = []
    for header in sorted(path for path in reached if path.suffix == ".h"):
        outside = _NAMESPACE.split(header.read_text())[0]
        for match in _STRUCT.finditer(outside):
            name = match[1] or match[2]
            if (other := first_seen.setdefault(name, header)) != header:
                found.append(f"{header}: {other} has a global {name} too; use WS_BEGIN_NAMESPACE")
    return found
