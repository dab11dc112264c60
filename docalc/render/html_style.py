"""The style sheets. A fragment's rules all start at `.docalc`, and take their ink and paper from the page round it."""

PAGE = """
:root { color-scheme: light dark; }
body { margin: 0; padding: 3rem clamp(1rem, 4vw, 3rem); background: #fffefb; color: #1c2128; }
body > .docalc { margin: auto; }
@media (prefers-color-scheme: dark) { body { background: #16191d; color: #e2e5e9; } }
@media print { body { padding: 0; background: none; color: #000; print-color-adjust: exact; } }
"""

# The last two classes keep a notebook's MathJax away from dollar signs in names.
_OPENER = '<div class="docalc tex2jax_ignore mathjax_ignore">'

FRAGMENT = """
.docalc { --dc-soft: color-mix(in srgb, currentColor 72%, transparent); --dc-rule: #8884; max-width: 62em;
  font: 17px/1.5 "STIX Two Text", Charter, Cambria, "Palatino Linotype", Palatino, P052, Georgia, serif;
  font-variant-numeric: lining-nums; text-align: left; overflow-wrap: anywhere; }
.docalc p, .docalc ul { margin: .6em 0; max-width: 42em; }
.docalc h2, .docalc h3 { font: inherit; font-weight: 600; margin: 1.8em 0 .3em; break-after: avoid; }
.docalc h2 { font-size: 1.2em; padding-top: .9em; margin-top: 1.1em; border-top: 1px solid; }
.docalc var { font-style: italic; unicode-bidi: isolate; }
.docalc i { padding-right: .06em; }
.docalc sub { font-size: .72em; line-height: 0; position: static; vertical-align: -.35em; }
.docalc mark { color: inherit; background: #ffc93c38; border-radius: 3px; padding: 0 .2em; }
.docalc figure { margin: 0; width: max(var(--dc-width), 14em); max-width: 100%; }
.docalc figure svg { display: block; width: var(--dc-width); max-width: 100%; height: auto; margin: auto; }
.docalc img { display: block; max-width: 100%; margin: 1em 0; border-radius: 4px; }
.docalc figcaption { margin-top: .5em; font-size: .8em; color: var(--dc-soft); text-align: center; }
.docalc table { display: block; overflow-x: auto; overflow-wrap: normal; border-collapse: collapse;
  margin: .6em 0; font-size: .9em; }
.docalc th, .docalc td { padding: .15em .7em; text-align: left; border-bottom: 1px solid var(--dc-rule); }
.docalc dl { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: .2em 1em; align-items: baseline; }
.docalc dt, .docalc dd { margin: 0; padding: 0; float: none; width: auto; font-size: .88em; }
.docalc dt { font-weight: 600; }
.docalc .dc-row { display: flex; flex-wrap: wrap; align-items: start; justify-content: center; gap: .5em 2em; }
.docalc .dc-row > div { flex: 1 1 20em; min-width: 0; }
.docalc .dc-opening > div { flex-basis: 26em; }
.docalc .dc-step { padding: .7em 0; border-top: 1px solid var(--dc-rule); break-inside: avoid; }
.docalc .dc-verdict { margin-top: 0; font-size: .8em; font-weight: 600; letter-spacing: .12em;
  text-transform: uppercase; color: var(--dc-soft); }
.docalc .dc-statement { font-size: 1.25em; line-height: 1.9; }
.docalc .dc-long { font-size: 1em; }
.docalc .dc-statement .dc-where { font-size: 17px; }
.docalc .dc-subject { margin: .5em 0 .6em; line-height: 1.8; }
.docalc .dc-line { display: grid; grid-template-columns: 2.2em 1.2em minmax(0, 1fr); align-items: baseline;
  line-height: 1.8; }
.docalc .dc-number { font-size: .8em; color: var(--dc-soft); white-space: nowrap; }
.docalc .dc-where { margin: .3em 0; line-height: 1.8; }
.docalc .dc-step .dc-where { margin-left: 3.4em; }
.docalc .dc-reason, .docalc .dc-note { font-size: .88em; color: var(--dc-soft); }
.docalc .dc-step .dc-reason { margin: .3em 0 0 3.86em; line-height: 1.7; }
.docalc .dc-pattern { margin: 0 0 .3em 3.4em; font-style: italic; }
.docalc mark, .docalc .dc-together { display: inline-block; max-width: 100%; box-sizing: border-box;
  baseline-source: first; }
.docalc .dc-sum { display: inline-flex; flex-direction: column; align-items: center; max-width: min(100%, 10em);
  padding: 0 .1em; line-height: 1; text-align: center; }
.docalc .dc-sum > span { font-size: 1.3em; line-height: 1.15; }
.docalc .dc-sum > sub { font-size: .66em; line-height: 1.2; }
.docalc .dc-ratio { display: inline-grid; max-width: 100%; vertical-align: middle; text-align: center;
  margin: .15em 0; }
.docalc .dc-ratio > span { padding: 0 .2em; }
.docalc .dc-ratio > span:last-child { border-top: 1px solid; }
.docalc .dc-fence { font-size: 1.45em; line-height: 1; vertical-align: -.08em; }
.docalc .dc-over { text-decoration: overline; }
.docalc .dc-under { text-decoration: underline; text-underline-offset: .2em; }
.docalc .dc-one, .docalc .dc-other { padding: 0 .2em; border-radius: 3px; background: #2fb6c640; }
.docalc .dc-other { background: #ee6ba840; }
"""


def styled(parts: list[str]) -> str:
    """A fragment with its own style, in ASCII so that it reads the same in a page of any encoding."""
    markup = "\n".join([f"{_OPENER}<style>{FRAGMENT}</style>", *parts, "</div>"])
    return markup.encode("ascii", "xmlcharrefreplace").decode()
