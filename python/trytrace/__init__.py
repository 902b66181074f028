"""Tests what a traceback shows. This is also a pytest plugin: see `docs/pytest.md`.

pytest imports this package wherever it is installed, so the rest is loaded on first use.

PYTEST_DONT_REWRITE
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._binary import Error
    from ._raises import Raises, raises
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'trytrace' has no attribute {name!r}")
        from . import _raises

        return getattr(_raises, name)


__all__ = ["Error", "Raises", "raises"]
