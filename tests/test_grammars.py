from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lark import Token

import docalc as dc
from docalc.syntax.drafts import draft_of
from docalc.syntax.grammars import load

# names.lark holds only terminals, which the others import.
GRAMMARS = sorted(path.stem for path in Path(__file__).parent.parent.glob("grammar/*.lark") if path.stem != "names")


@pytest.mark.parametrize(("grammar", "start"), [*((name, "start") for name in GRAMMARS), ("expression", "line")])
def test_no_grammar_has_a_silent_conflict(grammar, start):
    assert load(grammar, strict=True, start=start).rules


@pytest.mark.parametrize("grammar", GRAMMARS)
def test_an_ordinary_load_does_not_search_for_overlapping_terminals(grammar, monkeypatch):
    interegular = pytest.importorskip("interegular")
    monkeypatch.setattr(interegular.Pattern, "to_fsm", lambda *_: pytest.fail("an automaton was built"))
    assert load(grammar).rules


def test_no_token_of_the_parser_reaches_a_name():
    graph, (event,) = dc.Graph('A -> "B c"; A [latent]'), dc.parse("P(Y=yes)").outcome
    assert not [name for name in (*graph.nodes, *graph.latent, event.variable, event.value) if isinstance(name, Token)]


def test_a_stray_character_after_the_end_is_a_clear_error():
    with pytest.raises(dc.DocalcError, match="expected the end, found '%'"):
        dc.Graph("dag { A } %")


EVENTS = st.lists(
    st.sampled_from(["X", "do", "y=y", "Z=z", "A=1.5", 'B="a b=c"', "P", "1", "C=", "D'", ""]), max_size=3
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(EVENTS, EVENTS, EVENTS)
def test_a_term_that_is_one_token_reads_as_any_other(outcome, do, seen):
    def read(opening):
        conditions = ", ".join([f"do({', '.join(do)})"] * bool(do) + seen)
        try:
            (term,) = draft_of(f"{opening}{', '.join(outcome)}{' | ' * bool(do or seen)}{conditions})").sides
        except dc.DocalcError:
            return None
        return term.outcome, term.do, term.given

    assert read("P(") == read("P( ")
