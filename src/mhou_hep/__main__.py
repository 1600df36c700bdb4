"""``python -m mhou_hep`` is the command ``mhou``."""

from mhou_hep.cli import main

if __name__ == "__main__":
    main(prog_name="mhou")
