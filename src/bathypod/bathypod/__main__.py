"""`python -m bathypod`."""

from bathypod.cli.main import main

main()
