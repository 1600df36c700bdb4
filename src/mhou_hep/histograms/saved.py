"""The lossless saved format, in JSON and in ROOT. docs/saving.md describes it."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from mhou_hep import __version__
from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.coupling import Coupling
from mhou_hep.core.errors import MhouError
from mhou_hep.core.labels import scale_label
from mhou_hep.core.layers import Kind, Layer
from mhou_hep.core.options import several
from mhou_hep.core.orders import as_order
from mhou_hep.core.points import as_point
from mhou_hep.core.series import Series

from . import axes as ax
from .bins import Bins, fits_root
from .files import atomic, safe_names
from .filled import Filled
from .prediction import Prediction
from .rootfile import METADATA, open_root, root_errors, write_root
from .slots import Slot
from .totals import Totals

FORMAT = "mhou-hep"
VERSION = 1


def file_header(content: str) -> dict[str, Any]:
    """The first entries of every JSON document that the library writes."""
    return {"format": FORMAT, "version": VERSION, "content": content, "written_by": __version__}


def save(
    predictions: Prediction | Iterable[Prediction] | Mapping[str, Prediction],
    path: str | PathLike[str],
) -> None:
    """Write predictions, whole, to one ``.root`` or ``.json`` file. A mapping's keys name them."""
    given = predictions if isinstance(predictions, Mapping) else None
    hint = "Bands are written by write(), and a Series needs axes: see Prediction.from_series."
    predictions = several(given.values() if given else predictions, Prediction, "save()", hint)
    if given:
        predictions = [
            p if p.name == key else p.with_series(p.full, name=key)
            for key, p in zip(given, predictions, strict=True)
        ]
    if (suffix := Path(path).suffix.lower()) not in (".root", ".json"):
        raise MhouError(f"{path}: predictions are saved as .root or .json. Choose one of these.")
    names = [prediction.name or Path(path).stem for prediction in predictions]
    if len(set(names)) < len(names):
        raise MhouError(f"{path}: the predictions need distinct names, but have {names}.")
    objects: dict[str, Bins] | None = {} if suffix == ".root" else None
    document = file_header("predictions") | {
        "predictions": [
            _describe(prediction, folder, objects)
            for prediction, folder in zip(
                predictions, safe_names([METADATA, *names])[1:], strict=True
            )
        ]
    }
    with atomic(path, (source for p in predictions for source in p.sources)) as scratch:
        if objects is None:
            scratch.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")
        else:
            write_root(scratch, objects, document)


def _describe(prediction: Prediction, folder: str, objects: dict[str, Bins] | None) -> Any:
    """One prediction as JSON data. Arrays are lists or, given ``objects``, names of histograms."""
    series, axes = prediction.full, tuple(prediction.axes)
    layers = series.layers()
    slots = list(dict.fromkeys(map(Slot.of_layer, layers)))
    texts = [f"{slot.order}_{scale_label(slot.point)}".replace(".", "p") for slot in slots]
    names = dict(zip(slots, safe_names(texts), strict=True))

    def store(array: Any, name: str, errors: Array | None = None) -> Any:
        if not isinstance(array, np.ndarray | np.floating):
            return array
        if objects is None:
            return array.ravel().tolist()
        objects[f"{folder}/{name}"] = Bins(axes, np.asarray(array), errors)
        return {"contents": f"{folder}/{name}"}

    def store_layer(layer: Layer, array: Array) -> Any:
        name = names[Slot.of_layer(layer)]
        if layer.kind == "error" and objects is not None:
            return {"errors": f"{folder}/{name}"}
        if layer.kind == "value":
            return store(array, name, layers.get(layer._replace(kind="error")))
        return store(array, f"{name}_shift_error" if layer.kind == "shift_error" else name)

    alpha_s = series.alpha_s
    return {
        "name": prediction.name,
        "unit": prediction.unit,
        "axes": list(map(_describe_axis, axes)),
        "hadronic": series.hadronic,
        "derived": series.derived,
        "envelope_summed": series.envelope_summed,
        "notes": series.notes,
        "coupling": vars(series.coupling) | {"alpha_s": store(alpha_s, "alpha_s")},
        "power_shift": store(series.power_shift, "power_shift"),
        "layers": [
            layer._asdict() | {"data": store_layer(layer, array)} for layer, array in layers.items()
        ],
    } | ({"totals": prediction.totals.to_data()} if isinstance(prediction, Filled) else {})


def _describe_axis(axis: ax.Axis) -> dict[str, Any]:
    """With its growth, by which parts that grew differently still add."""
    return ax.describe(axis) | ({"growth": True} if axis.traits.growth else {})


class SavedFile:
    """A file that the library wrote. ``content`` is "predictions", or what else it holds."""

    def __init__(self, path: Path, text: str, root: Any = None) -> None:
        self.path, self._root = path, root
        with self._checked():
            self._document = json.loads(text)
            version, self.content = self._document["version"], self._document["content"]
            if version != VERSION:
                raise MhouError(
                    f"it has format version {version}, and this release reads up to {VERSION}. "
                    "Upgrade mhou-hep to open it."
                )

    @classmethod
    def find(cls, path: Path, head: str, read_text: Callable[[Path], str]) -> SavedFile | None:
        """Open ``path`` if it is ours; ``head`` is how it starts."""
        if head.lstrip().startswith("{") and f'"{FORMAT}"' in head:
            return cls(path, read_text(path))
        if head.startswith("root"):
            with root_errors(path):
                if head[4:5] == "\0" and METADATA in (root := open_root(path)):
                    return cls(path, str(root[METADATA]), root)
        return None

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except MhouError as error:
            raise MhouError(f"{self.path}: {error}") from None
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            ArithmeticError,
            RuntimeError,
        ) as error:
            raise MhouError(
                f"{self.path}: the saved file is damaged or cut off ({type(error).__name__}: "
                f"{error}). Save it again."
            ) from error

    def loaders(self) -> dict[str, Callable[[], Prediction]]:
        """For each name, a function that reads that prediction."""
        with self._checked():
            return {
                str(entry["name"] or self.path.stem): functools.partial(self._load, entry)
                for entry in self._document["predictions"]
            }

    def _load(self, entry: dict[str, Any]) -> Prediction:
        with self._checked():
            axes = [ax.build(description) for description in entry["axes"]]
            ax.check_size(ax.extent(axes))
            read = functools.cache(functools.partial(self._read_object, axes))

            def array(data: Any) -> Any:
                if isinstance(data, dict):
                    ((part, name),) = data.items()
                    return read(name)[part]
                return _on_cells(data, axes) if isinstance(data, list) else data

            layers = {_layer(item): array(item["data"]) for item in entry["layers"]}
            if not layers or not all(isinstance(a, np.ndarray) for a in layers.values()):
                raise ValueError("an order has no numbers")
            stored = Coupling(
                **entry["coupling"] | {"alpha_s": array(entry["coupling"]["alpha_s"])}
            )
            Coupling().overridden(ax.extent(axes), alpha_s=stored.alpha_s)
            if not isinstance(stored.born_power, int | None):
                raise TypeError("the Born power is no integer")
            series = Series.from_layers(
                layers,
                coupling=stored,
                hadronic=bool(entry["hadronic"]),
                derived={None: None, "ratio": "ratio", "shape": "shape"}[entry["derived"]],
                power_shift=array(entry["power_shift"]),
                envelope_summed=bool(entry["envelope_summed"]),
                notes=tuple(map(str, entry["notes"])),
            )
            meta = {"name": entry["name"], "unit": entry["unit"], "sources": (self.path.resolve(),)}
            made = Prediction.from_series(series, axes, **meta)
            return Filled.of(made, Totals.from_data(entry["totals"])) if "totals" in entry else made

    def _read_object(self, axes: ax.Axes, name: str) -> dict[str, Array]:
        """The inverse of `Bins.for_root`."""
        with root_errors(name):
            histogram = self._root[name]
            parts = {"contents": histogram.values(flow=True), "errors": histogram.errors(flow=True)}
        cells: Any = slice(1, -1)
        if fits_root(axes):
            cells = ax.cells([ax.with_flow(axis, True, True) for axis in axes], axes)
        return {part: _on_cells(stored[cells], axes) for part, stored in parts.items()}


def _on_cells(numbers: Any, axes: ax.Axes) -> Array:
    return finite(numbers, "an array").reshape(ax.extent(axes))


def _layer(item: dict[str, Any]) -> Layer:
    if item["kind"] not in get_args(Kind):
        raise ValueError(f"unknown kind {item['kind']!r}")
    point = item["point"] if isinstance(item["point"], str) else as_point(item["point"])
    return Layer(item["kind"], as_order(item["order"]), point)
