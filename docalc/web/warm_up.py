"""What a new worker does while it waits, so that its first answer is as quick as the later ones."""

from docalc.identification import identify


def warm_up() -> None:
    """Load the parsers, the search and the printers."""
    for graph in "dag { X -> M -> Y; X <-> Y }", "X -> Y; X <-> Y":
        identify("P(Y | do(X))", graph).html()
