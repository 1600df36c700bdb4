"""Reading and writing files, and the tools from which a reader or a writer is built."""

from mhou_hep.core.labels import ScaleLabel, find_scale, parse_factor, parse_scale, scale_label
from mhou_hep.core.weight_labels import ScaleChoice, choose_scales

from .record import NotAPrediction, Reader, Record
from .run import Run, open, records
from .text import head, join_edges, line_number, parse_number, parse_table, read_text
from .writing import Writer, describe_band, write

__all__ = [
    "NotAPrediction",
    "Reader",
    "Record",
    "Run",
    "ScaleChoice",
    "ScaleLabel",
    "Writer",
    "choose_scales",
    "describe_band",
    "find_scale",
    "head",
    "join_edges",
    "line_number",
    "open",
    "parse_factor",
    "parse_number",
    "parse_scale",
    "parse_table",
    "read_text",
    "records",
    "scale_label",
    "write",
]
