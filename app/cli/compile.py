"""`stane compile`"""


def compile() -> None:
    """Compile the kernels now, so that no worker or fit has to."""
    from core import methods

    methods.warm_up()
