import io
import zipfile
from datetime import datetime

import numpy as np
import pytest
import xlsxwriter

from core.errors import InputError
from core.readers import Limits, ReadOptions, Upload, read_network


def upload(name, content):
    return Upload(name, content.encode() if isinstance(content, str) else content)


def read(files, *, nodes=None, unobserved=None, limits=None, **options):
    """`files` is one file's text or bytes, or a dict of them by name."""
    files = files if isinstance(files, dict) else {"edges.csv": files}
    return read_network(
        [upload(name, content) for name, content in files.items()],
        ReadOptions(**options),
        Limits(**limits or {}),
        nodes=None if nodes is None else upload("nodes.csv", nodes),
        unobserved=None if unobserved is None else upload("unobserved.csv", unobserved),
    )


def named(network, entries):
    return [(network.nodes[i], network.nodes[j], network.times[t]) for t, i, j in entries]


def edges(reading):
    """The weight of each (source, target, time)."""
    network = reading.network
    return dict(zip(named(network, network.edges), network.weights.tolist(), strict=True))


def refusal(files, error=InputError, **options):
    with pytest.raises(error) as caught:
        read(files, **options)
    return str(caught.value)


def at_times(*times, **options):
    """A reading of one edge at each of these times."""
    rows = "".join(f'a,n{k},"{time}"\n' for k, time in enumerate(times))
    return read("source,target,time\n" + rows, **options)


def saved(write, *args, **kwargs):
    stream = io.BytesIO()
    write(stream, *args, **kwargs)
    return stream.getvalue()


def npz(**arrays):
    return saved(np.savez_compressed, **arrays)


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated
    return stream.getvalue()


def workbook(**sheets):
    stream = io.BytesIO()
    options = {"strings_to_formulas": False, "default_date_format": "dd/mm/yy", "in_memory": True}
    with xlsxwriter.Workbook(stream, options) as book:
        book.set_properties({"created": datetime(2020, 1, 1)})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(k, 0, row)
    return stream.getvalue()
