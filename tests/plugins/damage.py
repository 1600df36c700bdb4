"""Seeded damage to text files, for the tests of the readers."""

import numpy as np

import mhou_hep as mhou

_WORDS = [
    "nan",
    "inf",
    "****",
    "1e308",
    "-1e308",
    "0",
    "-1",
    "1e-320",
    "99999999",
    "1000000000000",
    "#",
    "\n",
    " ",
    ",",
    '"',
    "%",
    "é",
    "",
]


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


def survives(path, text, *, seed, count=150, encoding="utf-8", **options):
    """Each damaged copy gives finite predictions, or an error that names the file."""
    messages = []
    for damaged in mutations(text, count, seed):
        path.write_text(damaged, encoding=encoding, newline="")
        try:
            for prediction in mhou.open(path, **options).values():
                assert all(np.isfinite(a).all() for a in prediction.full.layers().values()), damaged
        except mhou.MhouError as error:
            messages.append(str(error))
    assert 0 < len(messages) < count
    # The library wraps whatever else a reader raises, which would hide a crash.
    assert [text for text in messages if path.name not in text or "failed (" in text] == []
