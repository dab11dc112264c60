"""Every coefficient of a graph at once, with one proof for all that have a formula."""

from dataclasses import replace

from docalc.graph.graph import Graph
from docalc.kernel.assumptions import Assumptions
from docalc.kernel.graph import Edge
from docalc.kernel.linear_ambiguity import Continuum, SecondSolution
from docalc.kernel.problem import Problem
from docalc.kernel.terms import ONE, Coefficient
from docalc.kernel.verdict import decide_coefficients
from docalc.search.answer import Answer
from docalc.search.linear.derive import lemmas_for, proved, refused
from docalc.search.linear.solver import Solver
from docalc.search.rejections import explained


class CoefficientTable:
    """The kernel's status for each edge, and the lines that prove the formulas."""

    def __init__(self, graph: Graph) -> None:
        self._problem = Problem(ONE, graph, assumptions=Assumptions(linear=True))
        self._solver = solver = Solver(graph)
        edges = [Coefficient(*edge) for edge in graph.directed]
        solver.find_all(edges)
        continuum = Continuum(solver.moving)
        self.certificates: dict[Edge, Continuum | SecondSolution] = dict.fromkeys(continuum.edges, continuum)
        for edge, each in zip(graph.directed, edges, strict=True):
            if edge not in self.certificates and not solver.knows(each) and (second := solver.second_solution(each)):
                self.certificates[edge] = second
        with explained(graph):
            chains = lemmas_for(solver, filter(solver.knows, edges))
            statuses, self.lines = decide_coefficients(self._problem, chains, self.certificates)
        self.statuses = {edge: statuses[edge] for edge in graph.directed}

    def answer(self, edge: Edge) -> Answer:
        """With the part of the evidence that bears on this edge."""
        problem = replace(self._problem, query=(slope := Coefficient(*edge)))
        if self._solver.knows(slope):
            return Answer(problem, [proved(problem, self._solver, slope, [])])
        certificate = self.certificates.get(edge)
        return Answer(problem, [refused(problem, self._solver.continuum(slope) or certificate)])
