"""From weighted events to predictions, and the tools from which an event source is built."""

from mhou_hep.histograms.filled import Filled, join_orders
from mhou_hep.histograms.totals import Header

from .branches import Branches
from .expressions import need_branches
from .filling import fill
from .layouts import Options, weights_from_table
from .many import fill_files
from .sources import Chunk, EventSource, scale_weights
from .weights import ScaleWeights

__all__ = [
    "Branches",
    "Chunk",
    "EventSource",
    "Filled",
    "Header",
    "Options",
    "ScaleWeights",
    "fill",
    "fill_files",
    "join_orders",
    "need_branches",
    "scale_weights",
    "weights_from_table",
]
