"""From uploads to a network."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from core.errors import InputError
from core.network import Network
from core.readers import Limits, ReadAs, Reading, ReadOptions, Upload


def read(
    files: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    nodes: Upload | None,
    unobserved: Upload | None,
) -> Reading:
    directed = bool(options.directed)
    try:
        if files[0].content.startswith(b"PK"):
            arrays = np.load(io.BytesIO(files[0].content))
            tensor = arrays["adjacency"]
            names = [str(x) for x in arrays.get("nodes", range(tensor.shape[1]))]
            times = [str(x) for x in arrays.get("times", range(len(tensor)))]
            network = Network.build(names, times, np.argwhere(tensor > 0), directed=directed)
            return Reading(network, ReadAs(format="npz", directed=directed), [])
        rows = pl.read_csv(files[0].content, infer_schema=False)
        names = sorted({*rows["source"], *rows["target"]}, key=lambda x: (len(x), x))
        times = sorted(set(rows["time"]), key=lambda x: (len(x), x))
        columns = {"time": times, "source": names, "target": names}
        edges = rows.select(pl.col(c).cast(pl.Enum(v)).to_physical() for c, v in columns.items())
        weights = rows["weight"].cast(float).to_numpy() if "weight" in rows else None
    except (pl.exceptions.PolarsError, LookupError, TypeError, ValueError) as error:
        raise InputError("The file needs the columns source, target and time.") from error
    network = Network.build(names, times, edges.to_numpy(), weights, directed=directed)
    return Reading(network, ReadAs(format="text", directed=directed), [])
