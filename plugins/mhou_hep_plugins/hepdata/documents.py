"""YAML as lists, mappings and text, within limits."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mhou_hep import MhouError
from mhou_hep.io import read_text

#: The deepest nesting of a file, and the most entries that its aliases may repeat.
MOST_DEPTH, MOST_REPEATED = 30, 1_000_000
#: The key under which each mapping has its first line. No other key has capitals.
LINE = "LINE"


def read_documents(path: Path) -> list[Any]:
    """The YAML documents with every scalar as text, since to YAML 1.1 "1e-05" is no number.

    Keys are in lower case. PyYAML's own loader is several times slower, and recurses without a
    limit.
    """
    import yaml

    stack: list[list[Any]] = [[]]
    anchors: dict[str | None, tuple[Any, int]] = {}
    opened: list[tuple[str | None, int, Any]] = []
    repeated = 0
    try:
        events = yaml.parse(read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        for count, event in enumerate(events):
            if isinstance(event, yaml.ScalarEvent):
                stack[-1].append(event.value)
                if event.anchor:
                    anchors[event.anchor] = event.value, 1 + len(event.value) // 8
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                opened.append((event.anchor, count + repeated, event.start_mark))
                if len(stack) > MOST_DEPTH:
                    raise _error(
                        path, event, f"it is nested more than {MOST_DEPTH} deep, the limit"
                    )
            elif isinstance(event, yaml.CollectionEndEvent):
                node: Any = stack.pop()
                anchor, start, mark = opened.pop()
                if isinstance(event, yaml.MappingEndEvent):
                    pairs, node = (
                        node,
                        dict(zip(map(str.lower, node[::2]), node[1::2], strict=True)),
                    )
                    if 2 * len(node) < len(pairs) or "<<" in node:
                        raise TypeError
                    node[LINE] = mark.line + 1
                anchors[anchor] = node, count + repeated - start
                stack[-1].append(node)
            elif isinstance(event, yaml.AliasEvent):
                node, size = anchors[event.anchor]
                stack[-1].append(node)
                if (repeated := repeated + size) > MOST_REPEATED:
                    problem = f"aliases repeat more than {MOST_REPEATED:g} entries, the limit"
                    raise _error(path, event, problem)
    except yaml.YAMLError as error:
        raise MhouError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except (TypeError, KeyError):
        problem = "a key is repeated, merged or no text, or an alias is undefined"
        raise _error(path, event, problem) from None
    return stack[0]


def _error(path: Path, event: Any, problem: str) -> MhouError:
    return MhouError(f"{path}, near line {event.start_mark.line + 1}: {problem}. Mend that entry.")
