"""Sphinx configuration: python -m sphinx -W docs docs/_build"""

from importlib.metadata import version as installed_version

project = "mhou-hep"
author = "the mhou-hep developers"
copyright = f"2027, {author}"
release = installed_version("mhou-hep")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme = "furo"
html_title = "mhou-hep"
