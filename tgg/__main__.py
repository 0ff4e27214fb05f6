"""`python -m tgg`."""

from tgg.cli import main

main()
