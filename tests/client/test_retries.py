"""The client on a bad network, in front of a real server."""

import time

import httpx
import pytest

import stane_client
from stane_client import Client, connection
from tests.service.samples import QUICK, SMALL
from tests.service.stack import free_port

pytestmark = pytest.mark.xdist_group("client")


class Clock:
    """Time that passes only in the client's pauses."""

    def __init__(self):
        self.pauses = []
        self.sleep = self.pauses.append

    def monotonic(self):
        return 1 + sum(self.pauses)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(connection, "time", Clock())
    return connection.time


class CutShort(httpx.SyncByteStream):
    def __init__(self, content):
        self.content = content

    def __iter__(self):
        yield self.content[: len(self.content) // 2]
        raise httpx.ReadError("connection reset")


class LosesEveryOtherAnswer(httpx.HTTPTransport):
    """The server does the work, and the client hears only half of the answer."""

    lose = False

    def handle_request(self, request):
        response = super().handle_request(request)
        self.lose = not self.lose
        if not self.lose:
            return response
        stream = CutShort(response.read())
        return httpx.Response(response.status_code, headers=response.headers, stream=stream)


def problem(status, kind, **headers):
    headers |= {"content-type": "application/problem+json"}
    document = {"type": f"urn:stane:{kind}", "detail": "Because.", "status": status}
    return httpx.Response(status, headers=headers, json=document)


def answering(*responses, **options):
    """A client whose requests get these answers, and the last one from then on."""
    requests = []

    def answer(request):
        requests.append(request)
        return responses[min(len(requests), len(responses)) - 1]

    return Client(
        "http://stane.test/base", transport=httpx.MockTransport(answer), **options
    ), requests


def job(status, **fields):
    progress = {"fraction": 0.5, "stage": "fitting"}
    return httpx.Response(200, json={"id": "j", "status": status, "progress": progress} | fields)


def test_lost_answers_create_nothing_twice(server, clock, tmp_path):
    transport = LosesEveryOtherAnswer()
    with Client(server.url, server.new_key(), frames="polars", transport=transport) as client:
        network = client.upload(SMALL)
        result = network.fit(QUICK)
        saved = result.save_table("membership", tmp_path / "membership.csv")
        assert len(saved.read_text().splitlines()) - 1 == len(result.membership()) == 11 * 30
        assert (len(list(client.networks())), len(list(client.jobs()))) == (1, 1)
        network.delete()
        assert not list(client.networks())
    assert len(clock.pauses) >= 8


def test_a_busy_server_is_given_the_time_it_asks_for(clock):
    busy = problem(503, "unavailable", **{"retry-after": "7"})
    client, _ = answering(busy, httpx.Response(502, text="Bad gateway"), job("queued"))
    assert client.job("j").status == "queued"
    assert clock.pauses[0] == 7 and clock.pauses[1] < 1


@pytest.mark.parametrize(
    ("response", "error", "attempts"),
    [
        (problem(429, "too-many-jobs", **{"retry-after": "5"}), stane_client.QuotaError, 5),
        (problem(503, "unavailable", **{"retry-after": "3600"}), stane_client.ServerError, 1),
        (problem(429, "storage-quota"), stane_client.QuotaError, 1),
        (problem(500, "internal-error"), stane_client.ServerError, 1),
        (problem(422, "too-large"), stane_client.TooLargeError, 1),
        (httpx.Response(301, headers={"location": "/login"}), stane_client.APIError, 1),
        (httpx.Response(200, html="<p>Welcome"), stane_client.UnreachableError, 1),
    ],
)
def test_retries_end_and_are_only_for_what_passes(clock, response, error, attempts):
    client, requests = answering(response, retry_seconds=20)
    with pytest.raises(error):
        client.job("j")
    assert len(requests) == attempts


def test_a_wrong_address_is_reported_soon(clock):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(stane_client.UnreachableError, match=f"No answer from {url}.*stane serve"):
        Client(url).upload(SMALL)
    assert 0 < sum(clock.pauses) <= 2


def test_paging_stays_at_our_address_whatever_the_server_thinks_its_own():
    first = {"items": [{"id": "a"}], "next": "http://inside.test/v1/jobs?limit=1&cursor=a"}
    pages = [httpx.Response(200, json=page) for page in (first, {"items": [], "next": None})]
    client, requests = answering(*pages)
    assert [found.id for found in client.jobs()] == ["a"]
    assert requests[1].url == "http://stane.test/base/v1/jobs?limit=1&cursor=a"


def test_a_failed_job_raises_its_problem_and_waiting_is_no_busy_loop():
    error = {"type": "urn:stane:time-limit", "status": 422, "detail": "It took too long."}
    client, _ = answering(job("queued"), job("queued"), job("running"), job("failed", error=error))
    stages, start = [], time.monotonic()
    with pytest.raises(stane_client.JobFailedError, match="too long") as failure:
        client.job("j").result(progress=lambda fraction, stage: stages.append(stage))
    assert (failure.value.type, stages) == (error["type"], ["queued", "fitting", "failed"])
    assert time.monotonic() - start >= 0.19
