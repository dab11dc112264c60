"""Whether a table's weights and clusters suit some work. Counts are told from sampling weights only beyond doubt."""

from dataclasses import replace

import numpy as np

from docalc.data.dataset import Dataset
from docalc.data.labels import BLANK
from docalc.errors import DocalcError, listing


def require_independent_rows(table: Dataset, work: str) -> None:
    """For work that can allow for neither sampling weights nor clusters."""
    if table.data.cluster is not None:
        raise DocalcError(
            f"{work} needs independent rows, and would find dependences that are not there in clustered ones. "
            f"Keep one row for each value of {table.data.cluster}, and leave out cluster= (--cluster)."
        )
    if table.sampling:
        raise DocalcError(
            f"{work} cannot allow for sampling weights. Leave out weights= (--weights) and their type to study the "
            "sample as it is, and include the variables on which the weights depend."
        )
    require_weight_type(table)


def require_weight_type(table: Dataset) -> None:
    """For work that needs the size of the sample. The type may be left out of a frequency table."""
    if (name := table.data.weights) is None or table.data.weight_type is not None:
        return
    if (reason := _why_no_frequency_table(table, name)) and not _only_picks_rows(table, name):
        raise DocalcError(
            f"Say what the weights in {name} are, since {table.source.title} is no frequency table: "
            f'{reason}. Use weight_type="counts" (--weight-type counts) if each says how often its row occurred, or '
            'weight_type="sampling" (--weight-type sampling) if each row is one observation, as in a survey.'
        )


def _why_no_frequency_table(table: Dataset, weights: str) -> str | None:
    source, cluster = table.source, table.data.cluster
    names = [*filter(source.has, table.variables), *table.columns, *([] if cluster is None else [cluster])]
    names = [name for name in dict.fromkeys(names) if source.position(name) != source.position(weights)]
    listed = Dataset(replace(table.data, weights=None), names, keep_blanks=True)
    if measured := [name for name in listed.continuous(few_rows=False) if name != cluster]:
        return f"{measured[0]} is continuous"
    found = listed.distinct()
    # Rows with blanks may differ in what is hidden, so the complete ones decide.
    filled = [(np.array(states) != BLANK)[codes] for states, codes in zip(found.states, found.codes, strict=True)]
    complete = np.all([np.ones(len(found.counts), bool), *filled], axis=0)
    repeats = (found.counts[complete] if complete.any() else found.counts).max() > 1
    return f"a combination of {listing(names)} stands twice" if repeats else None


def _only_picks_rows(table: Dataset, weights: str) -> bool:
    """Weights of 0 and 1 mean the same under both types. Only their distinct values leave the engine."""
    own = Dataset(replace(table.data, weights=None, cluster=None), [weights], keep_blanks=True)
    return not own.continuous(few_rows=False) and bool(np.isin(own.values(weights, own.states(weights)), (0, 1)).all())
