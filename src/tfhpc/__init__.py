"""Support for the TensorFlow on HPC workbook: data, exercise checks, cluster details, the site."""

import sys

from tfhpc.paths import IS_LIGHT

if sys.version_info < (3, 11):
    import tomli

    sys.modules["tomllib"] = tomli

if not IS_LIGHT:
    from tfhpc.checks import check

    if "IPython" in sys.modules:
        from tfhpc import optional

        optional.watch(sys.modules["IPython"].get_ipython())

    __all__ = ["check"]
