"""`python -m tfhpc`, for shells where the command is not on PATH."""

from tfhpc.cli import main

raise SystemExit(main())
