"""Seeded damage to files, and what a reader may make of it. benchmarks/fuzz.py uses it too."""

import re
import warnings

import numpy as np

import mhou_hep as mhou

_POISONS = ["nan", "NaN", "inf", "-Infinity", "****"]
_WORDS = [*_POISONS, "1e308", "-1e308", "0", "-1", "1e-320", "99999999", "1000000000000"]
_WORDS += [*'#\n ,"%é', ""]
_NUMBER = re.compile(r"(?<![^\s,;=(:])[-+]?(?:\d+\.?\d*|\.\d+)(?:[EeDd][-+]?\d+)?(?![^\s,;)\]%}])")
# Faults that have no line: of a whole file, of a line that is not there, or between two files.
_NO_LINE = re.compile(
    "the file is empty|none of the formats|no known format|without a header|it has no predictions"
    "|has no line (for|such as)|has no list of|has no SCALES|has no tables"
    "|different (bins|processes)|the central .* is missing|does not state its order, and other"
    "|holds only the piece|scales= does not fit|is no scale variation|differ too much"
    "|the name goes on with|not a file of events|The sums of weights are"
)


def mutations(text, count, seed):
    """Copies of ``text`` that are cut off, or have a word, a line or a character changed."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        kind, word = rng.integers(5), _WORDS[rng.integers(len(_WORDS))]
        if kind == 0:
            yield text[: rng.integers(len(text))]
            continue
        joint = {1: " ", 2: "\n", 3: "\n", 4: ""}[kind]
        parts = text.split(joint) if joint else list(text)
        i = rng.choice([i for i, part in enumerate(parts) if part])
        parts[i] = f"{parts[i]}\n{parts[i]}" if kind == 3 else word
        yield joint.join(parts)


def lack(message, names, *, text=True):
    """What a refusal lacks, if anything. It must hold one of the ``names`` of files."""
    if "failed (" in message:  # The library wraps whatever else a reader raises.
        return "a crash"
    if not any(name in message for name in names):
        return "no file"
    if text and not (re.search(r"\blines? \d", message) or _NO_LINE.search(message)):
        return "no line"
    return None


def outcome(path, **options):
    """The names of the observables, all their numbers, and what the user is told."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", mhou.MhouWarning)
        run = dict(mhou.open(path, **options))
    numbers, told = [], {str(warning.message) for warning in warned}
    for found in run.values():
        arrays = [*found.full.layers().values(), *(axis.edges for axis in found.axes)]
        assert all(np.isfinite(array).all() for array in found.full.layers().values()), "not finite"
        numbers.append([list(found.full.layers()), *(array.tobytes() for array in arrays)])
        numbers.append(np.asarray(found.full.alpha_s).tolist())
        told.update(found.notes)
    return list(run), numbers, told


def poison(text, read, rng):
    """Put NaN, inf or stars in place of a number, and say what is wrong with the outcome.

    ``read(text)`` gives an `outcome`. The file must be refused at that line, or the user be told
    something new, unless the number does not matter.
    """
    lines = text.split("\n")
    kinds = {}  # Each kind of line is as likely as any other, however often it occurs.
    for i, line in enumerate(lines):
        if _NUMBER.search(line):
            kinds.setdefault(re.sub(r"[-+.\d\sEe]", "", line), []).append(i)
    i = rng.choice(list(kinds.values())[rng.integers(len(kinds))])
    numbers = list(_NUMBER.finditer(lines[i]))
    number, word = numbers[rng.integers(len(numbers))], rng.choice(_POISONS)

    def changed(word):
        line = lines[i][: number.start()] + word + lines[i][number.end() :]
        return "\n".join([*lines[:i], line, *lines[i + 1 :]])

    place = f"{word} in {re.sub(r'[0-9]', '0', ' '.join(lines[i].split()))[:70]}"
    try:
        names, found, told = read(changed(word))
    except mhou.MhouError as error:
        # A damaged title becomes a comment, so the fault shows in the row after it.
        line = f"{i + 1}|{i + 2}" if lines[i].lstrip().startswith("#") else i + 1
        named = re.search(rf"\bline ({line})\b|different processes", str(error))
        return None if named else f"not the line of {place}: {str(error)[-120:]}"
    clean_names, clean, clean_told = read(text)
    if told - clean_told or any(word in name for name in {*names} - {*clean_names}):
        return None
    if found != clean:
        return f"other numbers with {place}"
    try:
        other = read(changed("3" if number[0] != "3" else "2"))[1]
    except mhou.MhouError:
        return None
    return None if other == clean else f"no word of {place}"


def survives(path, text, *, seed, count=150, encoding="utf-8", **options):
    """Each damaged copy gives finite predictions, or an error that names the file and the line."""

    def read(text):
        path.write_text(text, encoding=encoding, newline="")
        return outcome(path, **options)

    messages, has_lines = [], path.suffix not in (".root", ".json")
    for damaged in mutations(text, count, seed):
        try:
            read(damaged)
        except mhou.MhouError as error:
            messages.append(str(error))
    assert 0 < len(messages) < count
    rng = np.random.default_rng(seed)
    faults = [said for said in messages if lack(said, [path.name], text=has_lines)]
    faults += filter(None, (poison(text, read, rng) for _ in range(count // 10 * has_lines)))
    assert not faults, faults
