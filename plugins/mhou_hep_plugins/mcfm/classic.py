"""MCFM 6 to 8: all histograms in one file, as densities, with absolute scale variations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Bins, MhouError, Record
from mhou_hep.core import Point
from mhou_hep.histograms import check_size, open_root, root_errors
from mhou_hep.io import head, line_number, parse_number, parse_table, read_text

from .. import powheg
from .._uniform import (
    Block,
    bin_width,
    even_edges,
    find,
    numbers,
    place_rows,
    scan,
    split,
    topdrawer,
)
from .names import VARIATIONS, is_standard, name_fields, part_fields

_TOTAL = re.compile(r"(?i)\s*(?:\(|#|//)\s*Cross-section\s+is:\s*(\S+)")
_UNFINISHED = re.compile(r"(?i)[\s(#/]*+Intermediate\s+result\s+for\s+iteration")
_SETTING = re.compile(r"(?m)^[ \t]*(?:\(|#|//)([^\[\n]*)\[([^\]\n]+)\]")
_LABEL = re.compile(r"(?i)(.*): scale ([ud-]{2})")
_TITLE_LENGTH = 40


def recognises(path: Path) -> bool:
    """Whether it has the run header, or is a ROOT file that MCFM's macro made."""
    start = head(path)
    if start.startswith("root\0"):
        file = open_root(path)
        with root_errors(path):
            keys = file.keys(recursive=False, cycle=False)
            numbered = bool(keys) and all(re.fullmatch(r"id\d+", key) for key in keys)
            return numbered and "d#sigma/d" in _y_title(file[keys[0]])
    if _is_powheg_table(path):
        return True
    return bool(_UNFINISHED.match(start) or (_TOTAL.match(start) and "[part]" in start.lower()))


def _y_title(histogram: Any) -> str:
    return str(histogram.member("fYaxis").member("fTitle")) if histogram.classname == "TH1F" else ""


def _is_powheg_table(path: Path) -> bool:
    return path.name.endswith("pwg.gdat") and head(path).lstrip().startswith("#")


def read(path: Path) -> Iterable[Record]:
    """One record for each histogram and each of its copies at other scales."""
    start = head(path)
    fields = dict(name_fields(path.stem), run=str(path.with_suffix("")))
    if _is_powheg_table(path):
        return powheg.read(path, unit="pb", order=fields.get("order"))
    if _UNFINISHED.match(start):
        raise MhouError(
            f"{path} is the intermediate result of an unfinished run. "
            "Let the run finish, or leave the file out."
        )
    if start.startswith("root\0"):
        # The macro gives the wrong axis where the width does not divide the range.
        return _records(_root_blocks(path), **fields | {"process": None}, digits=7, rank=-1)
    text = read_text(path)
    fields |= _header_fields(start, path, fields if is_standard(path.stem) else {})
    layouts: dict[str, tuple[Callable[[str, Path], Iterable[Block]], int]] = {
        r"new\s+TH1": (_macro_blocks, 15),
        r"HIST\s*=": (_dat_blocks, 6),
        r"set\s+xlabel": (_gnuplot_blocks, 6),
        r"TITLE\s+BOTTOM": (topdrawer, 4),
    }
    for mark, (blocks, digits) in layouts.items():
        if re.search(mark, start, re.IGNORECASE):
            return _records(list(blocks(text, path)), **fields, digits=digits)
    raise MhouError(f"{path} has a run header but no histograms. Is it cut off?")


def _header_fields(start: str, path: Path, named: dict[str, Any]) -> dict[str, Any]:
    settings = {key.lower(): value.strip() for value, key in _SETTING.findall(start)}
    if missing := {"part", "nproc", "sqrts", "scale", "facscale"} - settings.keys():
        raise MhouError(
            f"{path}: the header lacks [{min(missing)}]. The file is cut off or changed."
        )

    def number(key: str) -> float:
        return parse_number(settings[key], f"{path}, [{key}] in the header")

    fields = {"piece": None, "correction": False} | part_fields(settings["part"])
    fields["process"] = f"process {number('nproc'):g} at {number('sqrts'):g} GeV"
    fields["pdf"] = settings.get("pdlabel")
    mu = number("scale"), number("facscale")
    if min(mu) > 0:
        dynamic = settings.get("dynamicscale", "no").strip(".").lower()
        return fields | {"mu": mu, "fixed_scale": dynamic in ("no", "none", "f", "false")}
    # A negative scale stands for a mass, whose value only the file's name has.
    return fields | {"mu": named.get("mu"), "fixed_scale": named.get("fixed_scale", False)}


def _records(blocks: list[Block], **fields: Any) -> Iterator[Record]:
    seen: Counter[str] = Counter()
    name, record = "", Record("", None, unit="fb", omits_empty=True, **fields)
    for (title, bins), point in zip(blocks, _points([b.title for b in blocks]), strict=True):
        if point is None:
            seen[title] += 1
            name = title if seen[title] == 1 else f"{title} #{seen[title]}"
        yield record.evolve(name=name, contents=bins, scale=point, key=title)


def _points(titles: list[str]) -> Iterator[Point | None]:
    """The scale point of each histogram. Where a title has lost its label, its place tells it."""
    labelled = {match[2].lower() for title in titles if (match := _LABEL.fullmatch(title))}
    central = ""
    coming: list[str] = []
    for title in titles:
        match = _LABEL.fullmatch(title)
        cut = f"{central}: scale {coming[0]}"[:_TITLE_LENGTH].rstrip() if coming else None
        if match and match[1].rstrip() == central and match[2].lower() in VARIATIONS:
            coming = coming[1:]
            yield VARIATIONS[match[2].lower()]
        elif title == cut and (labelled or title != central):
            yield VARIATIONS[coming.pop(0)]
        else:
            central, coming = title, list(VARIATIONS)[: len(labelled) or 6]
            yield None


def _dat_blocks(text: str, path: Path) -> Iterator[Block]:
    def bins(start: int, end: int) -> Bins:
        centres, values, errors = parse_table(text, path, start=start, end=end, columns=3).T
        (made,) = Bins.from_columns([even_edges(centres)], [values], [errors], density=True)
        stated = find(r"INTEGRAL\s*=\s*(\S+)", text, path, (end, end + 200), "INTEGRAL")
        if abs(made.values.sum() - numbers(stated, path)[0]) > 0.01 * np.abs(made.values).sum():
            raise MhouError(
                "the rows do not add up to INTEGRAL, so a row is missing or the histogram is "
                "cumulative. For the latter, use .cumsum() on the plain one"
            )
        return made

    for title, end in split(text, path, r"HIST[ \t]*=[ \t]*\S+\s+([^\n]*)", r"AVG[ \t]*="):
        yield Block(title[1].strip(), partial(bins, title.end(), end))


def _gnuplot_blocks(text: str, path: Path) -> Iterator[Block]:
    def bins(span: tuple[int, int]) -> Bins:
        limits = find(r"xrange\s*\[\s*([^\s:]+)\s*:\s*([^\s\]]+)", text, path, span, "its range")
        low, high = numbers(limits, path)
        start = find(r'plot\s+"-"[^\n]*', text, path, span, "a plot command").end()
        rows = parse_table(text, path, start=start, end=span[1], columns=3)
        estimate = _lone_width(rows[0], low, high, total) if len(rows) == 1 else None
        width = bin_width(rows[:, 0], low, estimate)
        return place_rows(rows, low, width, (high - low) / width + 1e-3)

    total = numbers(find(_TOTAL.pattern, text, path, (0, 200), "a cross section"), path)[0]
    for title, end in split(
        text, path, r'set[ \t]+xlabel[ \t]+"([^"\n]*)"', r"\n[ \t]*e\s*(?:\n|$)"
    ):
        yield Block(title[1].strip(), partial(bins, (title.end(), end)))


def _lone_width(row: Any, low: float, high: float, total: float) -> float | None:
    """The widest bins that have this centre and fill the range, if the row then holds the total."""
    widths = (row[0] - low) / (np.arange(1000) + 0.5)
    counts = (high - low) / widths[widths > 0]
    fitting = widths[widths > 0][np.abs(counts - np.rint(counts)) < 1e-3]
    return next((float(w) for w in fitting if total and 0.6 < w * row[1] / total < 1.6), None)


_STATEMENTS = re.compile(
    r"findbin\s*+\(([^)]*+)\)\s*+;[^;(]*+(?<=setbincontent)\([^,]*+,([^)]*+)\)\s*+;"
    r"[^;(]*+(?<=setbinerror)\([^,]*+,([^)]*+)\)"
)


def _filled(body: str, path: Path) -> Any:
    """The rows of (centre, content, error) that the statements, in lower case, fill in."""
    found = _STATEMENTS.findall(body)
    if not found or len(found) != body.count("setbincontent"):
        found = _STATEMENTS.findall(body := re.sub(r"(?<!\s)\s++\(", "(", body))
    if not found or len(found) != body.count("setbincontent"):
        raise MhouError(f"{path}: the statements that fill this histogram are not MCFM's.")
    return parse_table("\n".join(map(" ".join, found)), path, columns=3)


def _macro_blocks(text: str, path: Path) -> Iterator[Block]:
    """The macro is searched for the statements that MCFM writes. It is never run."""

    def bins(declared: re.Match[str], end: int) -> Bins:
        try:
            count, low, high = (parse_number(word, "") for word in declared.groups()[1:])
            rows = _filled(text[declared.end() : end].lower(), path)
            if high <= low:
                raise MhouError(": the range of this histogram is empty.")
        except MhouError as error:
            line = line_number(text, declared.start())
            raise MhouError(
                f"{path}, line {line}: {str(error).removeprefix(str(path)).partition(': ')[2]}"
            ) from None
        check_size([count])
        width = (high - low) / count
        if len(rows) == 1:  # The true width can be a little below the declared one.
            width = (rows[0, 0] - low) / (np.ceil((rows[0, 0] - low) / width - 0.52) + 0.5)
        return place_rows(rows, low, bin_width(rows[:, 0], low, width or None), count)

    commented = text.find("\n", text.rfind("//")) + 1 or len(text)
    text = re.sub(r"(?m)^[ \t]*//.*", "", text[:commented]) + text[commented:]
    if not text.rstrip().endswith("}"):
        raise MhouError(f"{path}: the macro has no closing brace. The file is cut off.")
    declaration = r'w(?<=new)\s+TH1[FD]\s*\(\s*"id\d+"\s*,\s*"([^\n]*)"' + r"\s*,\s*([^\s,()]+)" * 3
    # No statement that fills a bin has the last letter of "new".
    starts = list(scan(declaration, text, 0, len(text)))
    for declared, end in zip(starts, [*(m.start() for m in starts[1:]), len(text)], strict=False):
        yield Block(declared[1].strip(), partial(bins, declared, end))


def _root_blocks(path: Path) -> list[Block]:
    def bins(key: str) -> Bins:
        with root_errors(path):
            found = file[key]
            return Bins.from_edges(
                found.axis().edges(), found.values(), found.errors(), density=True
            )

    file = open_root(path)
    with root_errors(path):
        keys = sorted(file.keys(recursive=False, cycle=False), key=lambda key: int(key[2:]))
        return [Block(file.title_of(key).strip(), partial(bins, key)) for key in keys]
