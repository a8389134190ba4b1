"""`stane simulate`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def simulate(
    design: Annotated[str | None, Argument(help="Leave it out to list the designs.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    out: Annotated[Path | None, Option(help="By default, standard output.")] = None,
) -> None:
    """Write a generated example network as CSV."""
    from core.examples import DESIGNS, example
    from core.writers import csv_chunks, edge_table

    if design is None:
        width = max(map(len, DESIGNS))
        for name, entry in DESIGNS.items():
            print(f"{name:{width}}  {entry.description}")
        return
    table = edge_table(example(design, seed))
    with out.open("wb") if out else nullcontext(sys.stdout.buffer) as file:
        file.writelines(csv_chunks(table))
