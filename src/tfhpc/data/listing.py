"""`Listing`, for a notebook that has to find a folder's files as the programs do (Episode 15).

Its home is slurm/pictures/folders/listing.py, which projects carry with them. A notebook does not
have slurm/ on its path, so the file is loaded from the lesson's folder.
"""

import importlib.util

from tfhpc.paths import ROOT

_spec = importlib.util.spec_from_file_location(__name__, ROOT / "slurm/pictures/folders/listing.py")
assert _spec and _spec.loader
_module = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_module)

Listing = _module.Listing
