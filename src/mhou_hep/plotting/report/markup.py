"""HTML in which all text is escaped unless it is marked as `Html`."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

# The page loads nothing and runs nothing, whatever a name in the input holds.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { --line: #d5dae0; --soft: #f4f6f8; --faint: #57606a; --accent: #0b62a0 }
* { box-sizing: border-box }
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2127; background: #fff; margin: 0 auto;
  max-width: 76rem; padding: 1.5rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: 0 }
h2 { font-size: 1.3rem; margin: 2.2rem 0 .6rem; padding-top: .8rem;
  border-top: 2px solid var(--line) }
h3 { font-size: 1rem; margin: 1.2rem 0 .3rem }
h2 a { float: right; font-size: .85rem; font-weight: normal }
p, ul { margin: .4rem 0 }
ul { padding-left: 1.2rem }
a { color: var(--accent) }
img { width: 100%; max-width: 40rem; height: auto }
pre { background: var(--soft); padding: .6rem .8rem; white-space: pre-wrap; margin: .4rem 0 }
pre, code { font: .85rem ui-monospace, monospace }
summary { cursor: pointer; font-weight: 600; margin: .8rem 0 .3rem }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap }
th { background: var(--soft); position: sticky; top: 0 }
:is(th, td):first-child, .text tr :is(th, td), .bins :is(th, td):last-child { text-align: left }
.text td { white-space: normal; overflow-wrap: break-word }
.scroll { overflow: auto; max-width: 100% }
.bins { max-height: 24rem }
.beside { display: grid; gap: 0 2rem;
  grid-template-columns: repeat(auto-fit, minmax(min(28rem, 100%), 1fr)) }
.faint { color: var(--faint); font-size: .88rem }
.problem { background: #fff4e5; border-left: 4px solid #d55e00; padding: .4rem .8rem }
@media print { .bins { max-height: none } .observable { break-before: page }
  h2 a { display: none } }
"""


class Html(str):
    """Markup that is safe to insert as it stands."""

    __slots__ = ()


def joined(parts: Iterable[str]) -> Html:
    """The parts in a row, with plain text escaped."""
    return Html("".join(part if isinstance(part, Html) else html.escape(part) for part in parts))


def tag(name: str, *parts: str, **attributes: str) -> Html:
    """An element. The attribute ``class`` is spelt ``kind``."""
    listed = "".join(
        f' {"class" if key == "kind" else key}="{html.escape(value)}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{listed}>" + ("" if name == "img" else f"{joined(parts)}</{name}>"))


def bullets(texts: Iterable[str]) -> Html:
    """A list, or nothing if there are no items."""
    items = [tag("li", text) for text in texts]
    return tag("ul", *items) if items else Html()


def table(header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> Html:
    """A table that scrolls by itself where the window is too narrow for it."""
    top = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header)))
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    body = tag("tbody", Html("\n".join(lines)))
    return tag("div", tag("table", top, body), kind=f"scroll {kind}".strip())


def document(title: str, parts: Iterable[Html]) -> str:
    """A whole page."""
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        tag("title", title),
        f"<style>{_STYLE}</style>\n</head>\n<body>",
        *parts,
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)
