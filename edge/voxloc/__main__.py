"""`python -m voxloc` is the `voxloc` command."""

from voxloc.cli import main

raise SystemExit(main())
