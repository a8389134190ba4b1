"""The Python client of STANE.

>>> result = Client().upload("edges.csv").fit("sparse_stane")
>>> result.change_points()
"""

from stane_client.client import Client, Network
from stane_client.errors import (
    APIError,
    AuthenticationError,
    InvalidInputError,
    JobCancelledError,
    JobFailedError,
    NoResultError,
    NotFoundError,
    QuotaError,
    ServerError,
    StaneError,
    TooLargeError,
    UnreachableError,
    WaitTimeoutError,
)
from stane_client.job import Job
from stane_client.result import Result

__all__ = [
    "APIError",
    "AuthenticationError",
    "Client",
    "InvalidInputError",
    "Job",
    "JobCancelledError",
    "JobFailedError",
    "Network",
    "NoResultError",
    "NotFoundError",
    "QuotaError",
    "Result",
    "ServerError",
    "StaneError",
    "TooLargeError",
    "UnreachableError",
    "WaitTimeoutError",
]
