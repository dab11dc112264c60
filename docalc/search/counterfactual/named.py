"""The queries behind the named effects, and the probabilities of causation."""

from collections.abc import Iterable, Mapping

from docalc.errors import DocalcError, listing
from docalc.expression import Expression
from docalc.graph.graph import Names, as_names
from docalc.kernel.terms import Difference, Event, Expectation, Term, plain


def effect_on_treated(
    treatment: str, outcome: str, *, treated: object = 1, control: object = 0, state: object = None
) -> Expression:
    """What the treatment did to those who had it.

    Args:
        treatment, outcome: The names of the two variables.
        treated, control: The two states of the treatment.
        state: A state of the outcome, to compare its probability in place of the mean.

    >>> dc.effect_on_treated("X", "Y")
    E[Y | X=1] - E[Y_{X=0} | X=1]
    """
    on, off = _arms(treatment, outcome, (), treated, control)
    return _contrast(_term(outcome, state, given=[on]), _term(outcome, state, [off], given=[on]))


def effect_among_compliers(
    treatment: str,
    outcome: str,
    instrument: str,
    *,
    treated: object = 1,
    control: object = 0,
    encouraged: object = 1,
    discouraged: object = 0,
    state: object = None,
) -> Expression:
    """The effect on those who take the treatment only when the instrument encourages it: the local average effect.

    It has a formula under monotonicity, which `assume` must state, and with the treatment's two states declared.

    Args:
        instrument: Its name.
        encouraged, discouraged: The instrument's states under which compliers are treated, and are not.
        treatment, outcome, treated, control, state: As for `effect_on_treated`.

    >>> dc.effect_among_compliers("X", "Y", "Z")
    E[Y_{X=1} | X_{Z=1}=1, X_{Z=0}=0] - E[Y_{X=0} | X_{Z=1}=1, X_{Z=0}=0]
    """
    arms = _arms(treatment, outcome, [instrument], treated, control)
    offers = _arms(instrument, outcome, (), encouraged, discouraged)
    compliers = [arm._replace(world=(offer,)) for arm, offer in zip(arms, offers, strict=True)]
    return _contrast(*(_term(outcome, state, [arm], given=compliers) for arm in arms))


def probability_of_necessity(
    treatment: str, outcome: str, *, treated: object = 1, control: object = 0, state: object = 1, otherwise: object = 0
) -> Expression:
    """Among the treated who had the outcome, the share who would not have had it without the treatment.

    Args:
        state, otherwise: The outcome's state where it occurs, and where it does not.
        treatment, outcome, treated, control: As for `effect_on_treated`.

    >>> dc.probability_of_necessity("X", "Y")
    P(Y_{X=0}=0 | X=1, Y=1)
    """
    (on, off), (occurs, fails) = _causation(treatment, outcome, treated, control, state, otherwise)
    return Expression(Term([fails._replace(world=(off,))], (), [on, occurs]))


def probability_of_sufficiency(
    treatment: str, outcome: str, *, treated: object = 1, control: object = 0, state: object = 1, otherwise: object = 0
) -> Expression:
    """Among the untreated who did not have the outcome, the share who would have had it with the treatment.

    Args:
        treatment, outcome, treated, control, state, otherwise: As for `probability_of_necessity`.

    >>> dc.probability_of_sufficiency("X", "Y")
    P(Y_{X=1}=1 | X=0, Y=0)
    """
    (on, off), (occurs, fails) = _causation(treatment, outcome, treated, control, state, otherwise)
    return Expression(Term([occurs._replace(world=(on,))], (), [off, fails]))


def probability_of_necessity_and_sufficiency(
    treatment: str, outcome: str, *, treated: object = 1, control: object = 0, state: object = 1, otherwise: object = 0
) -> Expression:
    """The share who would have the outcome with the treatment, and would not have it without.

    Args:
        treatment, outcome, treated, control, state, otherwise: As for `probability_of_necessity`.

    >>> dc.probability_of_necessity_and_sufficiency("X", "Y")
    P(Y_{X=1}=1, Y_{X=0}=0)
    """
    (on, off), (occurs, fails) = _causation(treatment, outcome, treated, control, state, otherwise)
    return Expression(Term([occurs._replace(world=(on,)), fails._replace(world=(off,))]))


def controlled_direct_effect(
    treatment: str,
    outcome: str,
    mediators: Names | Mapping[str, object],
    *,
    treated: object = 1,
    control: object = 0,
    state: object = None,
) -> Expression:
    """The effect with the mediators held fixed: at the states that a mapping gives, or else at each in turn.

    Args:
        mediators: Their names, or a mapping from names to states.
        treatment, outcome, treated, control, state: As for `effect_on_treated`.

    >>> dc.controlled_direct_effect("X", "Y", {"M": 0})
    E[Y | do(X=1, M=0)] - E[Y | do(X=0, M=0)]
    """
    names = _mediators(mediators)
    states = mediators if isinstance(mediators, Mapping) else {}
    held = [plain(name) if states.get(name) is None else Event(name, str(states[name])) for name in names]
    arms = _arms(treatment, outcome, names, treated, control)
    return _contrast(*(_term(outcome, state, do=[arm, *held]) for arm in arms))


def natural_direct_effect(
    treatment: str, outcome: str, mediators: Names, *, treated: object = 1, control: object = 0, state: object = None
) -> Expression:
    """The effect with the mediators as they would be without the treatment.

    Args:
        mediators: One name or several.
        treatment, outcome, treated, control, state: As for `effect_on_treated`.

    >>> dc.natural_direct_effect("X", "Y", "M")
    E[Y_{X=1, M_{X=0}}] - E[Y_{X=0}]
    """
    _, crossed, untreated = _mediation(treatment, outcome, mediators, treated, control, state)
    return _contrast(crossed, untreated)


def natural_indirect_effect(
    treatment: str, outcome: str, mediators: Names, *, treated: object = 1, control: object = 0, state: object = None
) -> Expression:
    """The effect through the mediators alone, under treatment. With the natural direct effect it makes the total.

    Args:
        mediators: One name or several.
        treatment, outcome, treated, control, state: As for `effect_on_treated`.

    >>> dc.natural_indirect_effect("X", "Y", "M")
    E[Y_{X=1}] - E[Y_{X=1, M_{X=0}}]
    """
    return _contrast(*_mediation(treatment, outcome, mediators, treated, control, state)[:2])


def _contrast(treated: Term, control: Term) -> Expression:
    return Expression(Difference(treated, control))


def _causation(
    treatment: str, outcome: str, treated: object, control: object, state: object, otherwise: object
) -> tuple[list[Event], list[Event]]:
    arms = _arms(treatment, outcome, (), treated, control)
    if state is None or otherwise is None or str(state) == str(otherwise):
        raise DocalcError(f"Give two states of {outcome}: where it occurs, and another in otherwise= (--otherwise).")
    return arms, [Event(outcome, str(state)), Event(outcome, str(otherwise))]


def _mediation(
    treatment: str, outcome: str, mediators: Names, treated: object, control: object, state: object
) -> list[Term]:
    """The outcome under treatment, under treatment with the mediators untreated, and with no treatment."""
    if isinstance(mediators, Mapping):
        raise DocalcError("A natural effect leaves its mediators free. Name them without states.")
    names = _mediators(mediators)
    on, off = _arms(treatment, outcome, names, treated, control)
    worlds = [on], [on, *(Event(name, None, (off,)) for name in names)], [off]
    return [_term(outcome, state, world) for world in worlds]


def _mediators(mediators: Names) -> tuple[str, ...]:
    if not (names := as_names(mediators)):
        raise DocalcError("A direct or indirect effect needs a mediator. Name at least one.")
    return names


def _arms(treatment: str, outcome: str, mediators: Iterable[str], treated: object, control: object) -> list[Event]:
    names = [treatment, outcome, *mediators]
    if not all(isinstance(name, str) and name for name in names):
        raise DocalcError("Each variable of an effect is named by a string.")
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise DocalcError(f"{listing(twice)} has two roles. The variables of an effect must differ.")
    if str(treated) == str(control):
        raise DocalcError(f"The two states to compare are both {treated}. Give two states of {treatment}.")
    return [Event(treatment, str(treated)), Event(treatment, str(control))]


def _term(
    outcome: str, state: object, world: Iterable[Event] = (), do: Iterable[Event] = (), given: Iterable[Event] = ()
) -> Term:
    if state is None:
        return Expectation([Event(outcome, None, tuple(world))], do, given)
    return Term([Event(outcome, str(state), tuple(world))], do, given)
