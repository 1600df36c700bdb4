"""HEPData YAML: measurements are read from it, and bands are written to it."""
