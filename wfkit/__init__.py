"""Run, evaluate and simulate LLM workflows.

The names in `__init__.pyi` are the public API. Each is imported on first use, so that running a
workflow does not wait for pandas.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("testing")  # It needs an extra, and `from wfkit import *` must work without.


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
