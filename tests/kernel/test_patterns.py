"""A pattern's status against the values in every DAG of its class."""

import itertools
import random
import re
from collections import Counter

import numpy as np
import pytest
from brute_force import subsets
from evidence import damage, opened, record_of, status
from models import Model, random_graph, random_query
from trees import tree

import docalc as dc
from docalc.kernel.errors import Rejected
from docalc.kernel.patterns import Exchange, Member, NotAmenable, check_cover, check_exchange, check_member
from docalc.kernel.proof import Chain, Step
from docalc.kernel.terms import Term
from docalc.kernel.verdict import Case, Evidence
from docalc.proof.findings import findings
from docalc.search.problems import read_problem
from docalc.search.replay import replayed


class Class:
    """A random pattern, with one distribution read as a causal model of each of its DAGs."""

    def __init__(self, seed, size=4):
        rng, dag = random.Random(seed), random_graph(seed, size, 0.65, 0)
        self.pattern = dc.learn(dag, "pc", required=rng.sample(dag.directed, min(seed % 3, len(dag.directed))))
        self.dags, source = list(dc.dags(self.pattern)), Model(dag, seed)
        self.models = [refitted(source, each) for each in self.dags]
        query = re.sub(r"\b[A-Z]\d*\b(?!\()", r"\g<0>=1", random_query(seed, dag))
        name = rng.choice(tree(query).events[1:]).variable
        self.query = query + rng.choice("-/") + query.replace(f"{name}=1", f"{name}=0") if seed % 2 else query

    def agree(self, query, members=None):
        values = [self.models[i].value(query)[1] for i in (range(len(self.dags)) if members is None else members)]
        return all(np.allclose(values[0], other, rtol=1e-10, atol=1e-13) for other in values)

    def having(self, arrows):
        return [i for i, dag in enumerate(self.dags) if set(arrows) <= set(dag.directed)]

    def judge(self, answer):
        query = answer.problem.query
        if answer.status == "identified":
            assert all(model.agree(query, answer.formula) for model in self.models), (self.pattern, self.query)
        elif answer.status == "not identifiable":
            assert not self.agree(query), (self.pattern, self.query)
        return answer.status


def refitted(source, dag):
    model = Model(dag)
    model.size = source.size
    for name in dag.nodes:
        family = [*dag.parents(name), name]
        table = np.einsum(source.joint(), range(len(dag.nodes)), [*map(source.observed.index, family)])
        model.cpts[name] = family, table / table.sum(-1, keepdims=True)
    return model


def passes(check, *arguments):
    try:
        check(*arguments)
    except Rejected:
        return False
    return True


def test_the_status_says_whether_the_dags_agree(seeds=range(200)):
    tally = Counter()
    for seed in seeds:
        each = Class(seed, 4 + seed % 5 // 4)
        result = dc.identify(each.query, each.pattern)
        kind = "contrast" if seed % 2 else "conditional" if result.query.given else "effect"
        tally[kind, each.judge(result.answer)] += 1
    assert not tally["effect", "undecided"] and not tally["conditional", "undecided"]
    kinds = itertools.product(["effect", "conditional", "contrast"], ["identified", "not identifiable"])
    assert all(tally[kind] > 3 for kind in kinds), tally


def test_no_path_passes_where_the_dags_agree(seeds=range(60)):
    tally = Counter()
    for seed in seeds:
        each = Class(seed)
        answer = dc.identify(each.query, each.pattern).answer
        if each.pattern.undirected:
            for term, dag in itertools.product(answer.problem.query.terms(), each.dags[:6]):
                for action, exchanges in itertools.product(term.do, {(), answer.exchanges}):
                    evidence = Evidence(answer.evidence.cases, exchanges, NotAmenable(term, action.variable, dag.nodes))
                    tally[status(answer.problem, evidence), each.agree(each.query)] += 1
    assert not tally["not identifiable", True] and tally["not identifiable", False] and tally["rejected", True], tally


def test_a_member_answers_only_for_dags_that_agree_with_it(seeds=range(40)):
    tally = Counter()
    for seed in seeds:
        rng, each = random.Random(seed), Class(2 * seed)
        term, lines = tree(each.query), each.pattern.undirected
        for order in rng.sample(list(itertools.permutations(each.pattern.nodes)), 12) if lines else ():
            arrows = tuple(tuple(sorted(line, key=order.index)) for line in lines if rng.random() < 0.4)
            member = Member(arrows, order)
            tally[accepted := passes(check_member, each.pattern, member, [term])] += 1
            if accepted and (members := each.having(arrows)):
                assert each.having(check_member(each.pattern, member, []).edges["->"]), (each.pattern, member)
                assert each.agree(term, members), (each.pattern, each.query, member)
    assert min(tally.values()) > 40, tally


def test_a_cover_leaves_out_no_dag(seeds=range(40)):
    tally = Counter()
    for seed in seeds:
        rng, each = random.Random(seed), Class(seed)
        lines = rng.sample(each.pattern.undirected, min(3, len(each.pattern.undirected)))
        leaves = list(itertools.product(*[(line, line[::-1]) for line in lines]))
        for _ in range(10):
            parts = [Member(leaf[: rng.choice([2, 3, 3])], ()) for leaf in leaves if rng.random() < 0.8]
            covered = {i for part in parts for i in each.having(part.arrows)}
            tally[passes(check_cover, each.pattern, parts), len(covered) == len(each.dags)] += 1
    assert not tally[True, False] and tally[True, True] > 50 and tally[False, False] > 50, tally


def test_an_exchange_holds_in_every_dag(seeds=range(60)):
    tally = Counter()
    for seed in seeds:
        rng, each = random.Random(seed), Class(2 * seed)
        term, lines = tree(each.query), each.pattern.undirected
        parts = [Member(tuple(a if a in dag.directed else a[::-1] for a in lines), dag.nodes) for dag in each.dags]
        for moved in subsets(term.do)[1:]:
            observed = Term(term.outcome, set(term.do) - moved, [*term.given, *moved])
            for some in parts, parts[1:], [Member((), rng.choice(parts).order)]:
                accepted = passes(check_exchange, each.pattern, Exchange(term, observed, tuple(some)))
                tally[accepted, all(model.agree(term, observed) for model in each.models)] += 1
    assert not tally[True, False] and tally[True, True] > 5 and tally[False, False] > 50, tally


def test_a_damaged_file_is_rejected_or_still_true(seeds=range(40)):
    tally = Counter()
    for seed in seeds:
        rng, each = random.Random(seed), Class(seed)
        result = dc.identify(each.query, each.pattern)
        for _ in range(10 if each.pattern.undirected else 0):
            record = record_of(result)
            damage(rng, record["evidence"], each.pattern.nodes)
            try:
                answer = opened(record)
            except dc.DocalcError:
                tally["rejected"] += 1
            else:
                tally[each.judge(answer)] += 1
                assert dc.Identification(answer).text() and findings(answer)
    assert tally["rejected"] > 100, tally


@pytest.mark.parametrize("arrow", [("X", "Y"), ("Y", "X")])
def test_one_dag_does_not_answer_for_the_class(arrow):
    answer = dc.identify("P(Y | do(X))", "X -- Y").answer
    (case,) = (case for case in answer.evidence.cases if case.member.arrows == (arrow,))
    for member in case.member, case.member._replace(arrows=()), None:
        assert status(answer.problem, Evidence((case._replace(member=member),))) == "rejected"


def test_a_proof_in_one_dag_is_not_claimed_for_the_class():
    asked = read_problem("P(Y)", "X -- Y")
    chain = Chain(asked.query, (Step("rule 3", (), tree("P(Y | do(X))")),))
    answer = replayed(asked, Evidence((Case((chain,), member=Member((), ("Y", "X"))),)))
    assert answer.status == "undecided" and not findings(answer)[0]


def test_a_path_in_a_dag_is_rejected():
    answer = dc.identify("P(Y | do(X))", "X -> Y; X <-> Y").answer
    path = NotAmenable(answer.problem.query, "X", ("X", "Y"))
    assert status(answer.problem, answer.evidence._replace(disagreement=path)) == "rejected"
