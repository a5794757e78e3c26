"""`python -m survforest` is the `survforest` command."""

from survforest.cli import main

main()
