"""The kernel's rejections, in words."""

from collections.abc import Iterator
from contextlib import contextmanager

from docalc.errors import ProofError, listing
from docalc.graph.paths import Path, open_path
from docalc.kernel.contexts import InContext, without
from docalc.kernel.errors import Rejected
from docalc.kernel.graph import MixedGraph
from docalc.kernel.proof import Separation
from docalc.kernel.terms import Expr
from docalc.syntax.printer import printed, separation_text


@contextmanager
def explained(graph: MixedGraph) -> Iterator[None]:
    """Raise what the kernel rejects as a ProofError, with the open path where a separation fails."""
    paths: list[Path] = []

    def words(part: object) -> str:
        if isinstance(part, Rejected):
            return part.reason.format(*map(words, part.parts))
        if isinstance(part, Separation):
            if graph.kind == "dag" and not graph.edges.get("--"):
                left, right, *rest = map(graph.admg.mask, part)
                admg = without(graph.admg, part.absent) if isinstance(part, InContext) else graph.admg
                paths.extend(filter(None, [open_path(admg, right, left, *rest)]))
            return separation_text(part) + "".join(f", but the path {path} is open" for path in paths)
        return printed(part) if isinstance(part, Expr) else listing(part, 20) if isinstance(part, list) else str(part)

    try:
        yield
    except Rejected as fault:
        raise ProofError(words(fault), *paths) from None
