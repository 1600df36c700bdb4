"""Readers and writers for outside formats, built on the public API of mhou-hep."""
