"""Finds circles among the modules that share a parent.

A folder counts as one module beside its siblings, so `a/x` importing `b` and `b` importing `a/y`
is a circle. A parent's own file lies above its children, so none of them may import from it.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

ModulePath = tuple[str, ...]
PARENT = "(parent)"
SHOWN_IMPORTS = 4


@dataclass(frozen=True)
class Import:
    """A use, in `source`, of something that `target` defines."""

    source: ModulePath
    target: ModulePath
    description: str


Graph = dict[str, dict[str, list[Import]]]


def circles(package: str, imports: Iterable[Import]) -> Iterator[str]:
    """Describes circles, as if each were then cut where the fewest imports hold it together."""
    for parent, graph in sorted(sibling_graphs(imports).items()):
        name = "::".join((package, *parent))
        upward = [each for edges in graph.values() for each in edges.pop(PARENT, [])]
        if upward:
            yield "\n".join([f"Modules of {name} import from their parent", *describe(upward)])
        while circle := shortest_circle(graph):
            steps = list(pairwise(circle))
            lines = [f"Circle in {name}: {' -> '.join(circle)}"]
            for a, b in steps:
                shown = describe(graph[a][b])
                more = len(shown) - SHOWN_IMPORTS
                lines += shown[:SHOWN_IMPORTS] + ([f"    and {more} more"] if more > 0 else [])
            yield "\n".join(lines)
            _, a, b = min((len(graph[a][b]), a, b) for a, b in steps)
            del graph[a][b]


def sibling_graphs(imports: Iterable[Import]) -> dict[ModulePath, Graph]:
    """Each import, filed under the innermost module that holds both its ends."""
    graphs: dict[ModulePath, Graph] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for each in imports:
        if each.source != each.target:
            source, target = (*each.source, PARENT), (*each.target, PARENT)
            depth = next(i for i, name in enumerate(source) if name != target[i])
            graphs[source[:depth]][source[depth]][target[depth]].append(each)
    return graphs


def shortest_circle(graph: Graph) -> list[str] | None:
    """Searches breadth first from every module at once."""
    queue = deque([name] for name in sorted(graph))
    seen = set()
    while queue:
        path = queue.popleft()
        for name in sorted(graph.get(path[-1], ())):
            if name == path[0]:
                return [*path, name]
            if (path[0], name) not in seen:
                seen.add((path[0], name))
                queue.append([*path, name])
    return None


def describe(imports: list[Import]) -> list[str]:
    return list(dict.fromkeys(f"    {each.description}" for each in imports))
