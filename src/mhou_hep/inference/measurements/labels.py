"""What the free-text label of a published error says beyond doubt."""

from __future__ import annotations

import re

#: The start of a word, and the word that stands for all its spellings.
_SPELLINGS = {
    "uncor": "uncor",
    "cor$|corr$|correlated$": "cor",
    "stat$|stats$|statistic": "stat",
    "sys$|syst$|systematic": "sys",
    "lumi": "lumi",
    "tot$|total$": "total",
    "err$|error|unc$|uncert|fully$|overall$|exp$|experimental$": "",
}


def words(label: str) -> set[str]:
    """The words of a label in one spelling, without numbers and words that say nothing.

    >>> sorted(words("sys,LumiUncert_2")), sorted(words("Syst. (non-correlated)"))
    (['lumi', 'sys'], ['sys', 'uncor'])
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()
    text = re.sub(r"(?<![a-z])(?:un|non|not)[\W_]*(?=cor)", "un", text)
    text = re.sub(r"(?<![a-z])(tot(?:al)?|mc)(?=sys|stat)", r"\1 ", text)
    return {
        next((name for start, name in _SPELLINGS.items() if re.match(start, word)), word)
        for word in re.findall(r"[a-z]+", text)
    } - {""}


def stated_correlation(label: str) -> str | None:
    """The correlation between bins, "none" or "full", if the whole label leaves no other reading.

    One word does not decide: the statistical part of a calibration is common to all bins, and
    neither "stat+sys" nor "sys without lumi" is like its parts.

    >>> [stated_correlation(x) for x in ("MC stat", "sys,lumi", "JES_Statistical1", "stat+sys")]
    ['none', 'full', None, None]
    """
    own = words(label) - {"total"}
    if "uncor" in own and own.isdisjoint({"cor", "lumi"}):
        return "none"
    if "stat" in own and own - {"sys"} <= {"stat", "data", "mc", "bkg", "background", "unfold"}:
        return "none" if "sys" not in own or "mc" in own else None
    if "sys" in own and re.search(r"[+&]|\\oplus", label):
        return None
    return "full" if own - {"sys"} and own <= {"sys", "cor", "lumi"} else None


def total_of(label: str) -> str | None:
    """What a label claims to be the sum of: "stat", "sys" or "all" errors; None if of nothing."""
    own = words(label)
    kinds = own & {"stat", "sys"}
    both = len(kinds) == 2 and own <= {"stat", "sys", "lumi", "and", "oplus"}
    starts = re.match(r"\W*tot(?:al)?\b", label, re.IGNORECASE)
    if not (both or starts or ("total" in own and own <= {"total", "stat", "sys"})):
        return None
    return kinds.pop() if len(kinds) == 1 else "all"
