"""Schemathesis writes requests from the OpenAPI document, and holds the answers to it."""

import re
from pathlib import Path

import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.service.samples import EVALUATION, FIT, QUICK, SMALL
from tests.service.stack import assert_problem

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_no_request_gets_a_500_or_an_answer_off_the_schema(api):
    network = api.upload(SMALL)
    jobs = [api.submit(network, spec, wait=60)["id"] for spec in (FIT, QUICK, EVALUATION)]
    real = {"job_id": jobs, "network_id": [network], "name": ["snapshots", "change-points"]}
    schema = schemathesis.openapi.from_dict(api.read("/openapi.json"))
    target = {
        "base_url": str(api.base_url),
        "headers": {"Authorization": api.headers["Authorization"]},
    }
    answered = set()

    def fuzz(operation, mode):
        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(mode), st.data())
        def check(case, data):
            if data.draw(st.integers(0, 4)) < 4:  # made-up ids alone would get no further than 404
                for name in case.path_parameters or {}:
                    case.path_parameters[name] = data.draw(st.sampled_from(real[name]))
                if isinstance(case.body, dict) and "network_id" in case.body:
                    case.body["network_id"] = network
            response = case.call_and_validate(checks=CHECKS, **target)
            if response.status_code == 202:
                api.delete(f"/v1/jobs/{response.json()['id']}")
            if response.status_code < 300:
                answered.add(operation.label)

        check()

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        fuzz(operation, GenerationMode.POSITIVE)
        if list(operation.query) or list(operation.body):
            fuzz(operation, GenerationMode.NEGATIVE)
    assert len(answered) > 0.7 * len(operations)


def test_a_wrong_route_or_method_is_a_problem_too(api):
    assert_problem(api.get("/v1/nothing"), 404, "not-found", "/docs")
    response = api.put("/v1/jobs")
    assert_problem(response, 405, "method-not-allowed")
    assert response.headers["allow"] == "POST, GET"


def test_every_operation_is_described(api):
    document = api.read("/openapi.json")
    operations = [entry for path in document["paths"].values() for entry in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        assert operation.get("description"), operation["operationId"]
    assert "HTTPValidationError" not in document["components"]["schemas"]


def test_the_manual_names_every_route(api):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
    paths = [path for path in api.read("/openapi.json")["paths"] if path.startswith("/v1/")]
    ends = [re.sub(r"^/v1/\w+/\{\w+_id\}", "", path) for path in paths]
    assert [end for end in ends if f"{end}`" not in manual] == []
