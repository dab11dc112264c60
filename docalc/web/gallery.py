"""The classic problems with which the workbench opens."""

from typing import NamedTuple

from docalc.graph.graph import Graph
from docalc.render.html_style import FRAGMENT
from docalc.web.canvas import laid_out
from docalc.web.fields import Reply, Request, marked_effect


class Example(NamedTuple):
    title: str
    story: str
    nodes: str  # statements, with "; " between them
    edges: str
    more: dict[str, str] | None = None  # the other fields of the page


_ENDS = 'X [exposure,pos="0,1.2"]; Y [outcome,pos="2.4,1.2"]'
EXAMPLES = [
    Example(
        "The back door",
        "The size of a kidney stone sways both the choice of treatment and its success. Compare like with like, and"
        " Simpson's paradox is gone.",
        'Size [pos="1.2,0"]; Treatment [exposure,pos="0,1.2"]; Success [outcome,pos="2.4,1.2"]',
        "Size -> Treatment -> Success; Size -> Success",
    ),
    Example(
        "The front door",
        "A hidden genotype may cause both smoking and cancer, so no adjustment helps. The tar in between still gives"
        " the effect away.",
        'Genotype [latent,pos="1.4,0"]; Smoking [exposure,pos="0,1.2"]; Tar [pos="1.4,1.2"]'
        '; Cancer [outcome,pos="2.8,1.2"]',
        "Smoking -> Tar -> Cancer; Genotype -> {Smoking Cancer}",
    ),
    Example(
        "The bow",
        "This is the smallest graph in which no amount of observation reveals the effect. See its hedge, and what"
        " would help.",
        f'U [latent,pos="1.2,0"]; {_ENDS}',
        "X -> Y; U -> {X Y}",
    ),
    Example(
        "The napkin",
        "There is neither a back door to close nor a front door to open. The effect has a formula all the same, and"
        " it is a ratio.",
        'W [pos="0,0"]; Z [pos="0.5,1.2"]; X [exposure,pos="1.6,1.2"]; Y [outcome,pos="2.8,1.2"]',
        "W -> Z -> X -> Y; W <-> X; W <-> Y",
    ),
    Example(
        "M-bias",
        "Z comes before the treatment and goes with both ends, so it looks like a confounder. Adjusting for it would"
        " open a path that is closed.",
        f'A [latent,pos="0,0"]; B [latent,pos="2.4,0"]; Z [pos="1.2,0.5"]; {_ENDS}',
        "X -> Y; A -> {X Z}; B -> {Z Y}",
    ),
    Example(
        "An instrument",
        "A drug is offered at random, and people choose whether to take it. That alone is not enough, but one more"
        " assumption is.",
        'Offer [pos="0,1"]; Drug [exposure,pos="1.3,1"]; Cured [outcome,pos="2.8,1"]',
        "Offer -> Drug -> Cured; Drug <-> Cured",
        {"query": "E[Cured | do(Drug=1)] - E[Cured | do(Drug=0)]"},
    ),
    Example(
        "Two doses",
        "The second dose answers a symptom that the first has changed, so one can neither adjust for it nor ignore"
        " it. The g-formula takes the doses in turn.",
        'Dose1 [exposure,pos="0,1.2"]; Symptom [pos="0.9,0"]; Dose2 [exposure,pos="1.6,1.2"]'
        '; Health [outcome,pos="3,1.2"]',
        "Dose1 -> Symptom -> Dose2 -> Health; Dose1 -> Health; Symptom <-> Health",
    ),
    Example(
        "A surrogate experiment",
        "Nobody can set a person's cholesterol, but a trial can set their diet. That trial identifies what"
        " observation cannot.",
        'Diet [pos="0,0"]; Cholesterol [exposure,pos="0.9,1.2"]; Heart [outcome,pos="2.7,1.2"]',
        "Diet -> Cholesterol -> Heart; Diet <-> Cholesterol; Diet <-> Heart",
        {"sources": "P(Diet, Cholesterol, Heart)\nP(Cholesterol, Heart | do(Diet))"},
    ),
    Example(
        "Transport",
        "A trial ran in one city, and the drug is meant for another where people are older. A survey of ages there"
        " carries the result across.",
        'City [pos="0,0"]; Age [pos="1.2,0"]; Drug [exposure,pos="0,1.2"]; Cured [outcome,pos="2.4,1.2"]',
        "City -> Age -> {Drug Cured}; Drug -> Cured; Drug <-> Cured",
        {"query": "P(Cured | do(Drug), City=0)", "sources": "P(Cured, Age | do(Drug), City=1)\nP(Age | City=0)"},
    ),
    Example(
        "Selection bias",
        "Age decides who enters the study, so its sample is not the population. A census of ages repairs that.",
        'Age [pos="1.2,0"]; Enrolled [pos="2.7,0"]; Drug [exposure,pos="0,1.2"]; Cured [outcome,pos="2.4,1.2"]',
        "Age -> {Drug Cured Enrolled}; Drug -> Cured",
        {"sources": "P(Drug, Cured, Age | Enrolled=1)\nP(Age)"},
    ),
    Example(
        "Missing values",
        "Older people more often leave the question about income blank. Their age is known, and so the whole"
        " distribution can be recovered.",
        'Age [pos="1.2,0"]; Income [pos="0,1.2"]; Answered [pos="2.4,1.2"]',
        "Age -> {Income Answered}",
        {"query": "P(Income)", "missing": "Income = Answered"},
    ),
    Example(
        "Mediation",
        "What if the treatment were given, but the mediator stayed as it would be without it? No experiment can do"
        " that, and yet the graph gives a formula.",
        f'M [pos="1.2,0"]; {_ENDS}',
        "X -> M -> Y; X -> Y",
        {"query": "E[Y_{X=1, M_{X=0}}] - E[Y_{X=0}]"},
    ),
]


def gallery(_request: Request) -> Reply:
    """The examples, and the report's own style sheet, in which the page sets its formulas."""
    return {"style": FRAGMENT, "examples": [*map(_card, EXAMPLES)]}


def _card(example: Example) -> Reply:
    text = "\n".join(["dag {", *example.nodes.split("; "), *example.edges.split("; "), "}"])
    graph = Graph(text)
    fields = {"graph": text, "query": marked_effect(graph)} | (example.more or {})
    return {"title": example.title, "story": example.story, "svg": laid_out(graph, 0)[0].svg(), "fields": fields}
