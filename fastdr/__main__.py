"""Run the command line as `python -m fastdr`."""

from fastdr.cli import main

raise SystemExit(main())
