"""A temporal stability analysis from start to finish."""


def warm_up() -> None:
    """Compile every kernel, or load it from numba's cache."""
