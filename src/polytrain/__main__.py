"""`python -m polytrain`."""

from polytrain.cli import main

main()
