"""Installing, starting, upgrading and watching the service."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

import migrations
from app.server import _listen
from store import machine, models
from store.settings import Settings
from tests.service import samples
from tests.service.conftest import on_postgres, on_sqlite
from tests.service.samples import EVALUATION, FIT, QUICK, SMALL
from tests.service.stack import Process, free_port, postgres_tool, until

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def test_migrations_run_together_give_the_models(stack):
    racers = [stack.start("migrate") for _ in range(4)]
    assert [(racer.wait(), racer.output) for racer in racers] == [(0, "")] * 4
    with stack.db.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, models.metadata) == []
    assert stack.count_rows(models.api_keys) == 1


def test_a_database_from_a_later_release_is_refused(stack):
    migrations.upgrade(stack.db)
    with stack.db.connect() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "later release" in stack.command("migrate").stderr


def test_a_backup_taken_in_mid_job_restores(stack):
    server = stack.serve().ready()
    api = stack.client(stack.new_key())
    done, running = samples.quick(api, wait=60), samples.lasting(api)
    result = api.read(f"/v1/jobs/{done['id']}/result")
    api.await_running(running)
    backup, database = stack.folder / "backup", f"--dbname={stack.db.settings.database}"
    if stack.postgres:
        subprocess.run([postgres_tool("pg_dump"), database, "-Fc", "-f", backup], check=True)
    else:
        with (
            closing(sqlite3.connect(stack.db.file)) as live,
            closing(sqlite3.connect(backup)) as to,
        ):
            live.backup(to)
    api.delete(f"/v1/networks/{done['network_id']}")
    server.close()

    if stack.postgres:
        options = ["--clean", "--if-exists", "--single-transaction"]
        subprocess.run([postgres_tool("pg_restore"), database, *options, backup], check=True)
    else:
        for file in stack.db.file.parent.iterdir():
            file.unlink()
        backup.rename(stack.db.file)
    stack.serve()
    assert api.read(f"/v1/jobs/{done['id']}/result") == result
    assert api.ended(running)["status"] == "succeeded"


@on_sqlite
def test_the_wheel_serves_from_any_folder_and_ctrl_c_ends_it_all(stack):
    environment = stack.folder / "venv"
    venv.create(environment)
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(stack.folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(packages)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for compiled in ROOT.glob("core/**/*.nb[ic]"):  # saves compiling them again
        target = packages / compiled.relative_to(ROOT)
        target.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, target)
    script = environment / "bin" / "stane"  # as an installer writes it
    script.write_text("from app.cli import main\nif __name__ == '__main__':\n    main()\n")
    for decoy in ("app.py", "worker.py", "store.py", "random.py", "core/__init__.py"):
        (stack.folder / decoy).parent.mkdir(exist_ok=True)
        (stack.folder / decoy).write_text("raise SystemExit('imported from the working directory')")

    stack.executable = [environment / "bin" / "python", script]
    server = stack.serve().ready()
    api = stack.client()
    example = stack.command("simulate", "dense", "--seed", "1").stdout.encode()
    api.run(api.upload(example), FIT)
    assert api.get("/docs").status_code == 200
    api.await_running(samples.endless(api))
    family = server.family()
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait() == 0
    assert [process for process in family if process.is_running()] == []
    lines = map(json.loads, server.output.splitlines())
    assert [line["event"] for line in lines if line["level"] != "info"] == ["job handed back"]


@on_sqlite
def test_a_restarted_worker_compiles_nothing(stack, monkeypatch):
    assert stack.command("compile").returncode == 0
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    server = stack.serve().ready()
    at_start = server.output.count("[cache]")
    api = stack.client()
    network = api.upload(SMALL)
    sampled, sparse_walk = FIT | {"likelihood": "sampled"}, QUICK | {"walk": "sparse"}
    for spec in ({"method": "sparse_stane"}, FIT, sampled, EVALUATION, QUICK, sparse_walk):
        api.run(network, spec)
    api.run(api.upload(samples.lasting_ties()), {"method": "stane"})
    assert "data loaded" in server.output
    assert "data saved" not in server.output
    assert server.output.count("[cache]") == at_start, "a job needed a kernel that was not warm"


@on_sqlite
def test_serve_starts_its_worker_again(stack):
    server = stack.serve().ready()
    server.children()[0].parent().kill()
    assert samples.quick(stack.client(), wait=60)["status"] == "succeeded"


@on_sqlite
def test_mistakes_on_the_command_line_get_one_line(stack):
    stack.api()
    nowhere = f"postgresql://user:secret@127.0.0.1:{free_port()}/db"
    for word, outcome in {
        "--port": stack.command("serve", "--port", str(stack.port)),
        "STANE_LEASE_SECONDS": stack.command("migrate", lease_seconds="soon"),
        "STANE_BROKER_URL": stack.command("migrate", broker_url="amqp://user:secret@127.0.0.1"),
        "database does not answer": stack.command("migrate", database_url=nowhere),
        "planted": stack.command("simulate", "nothing"),
    }.items():
        assert (outcome.returncode, outcome.stderr.count("\n")) == (1, 1), outcome
        assert word in outcome.stderr
        assert "secret" not in outcome.stderr


@pytest.mark.parametrize(
    ("setting", "url", "cure"),
    [
        ("database_url", "postgresql://user:secret@127.0.0.1:port/db", "port"),
        ("broker_url", "redis://:secret/1@127.0.0.1/0", "%2F"),
        ("database_url", "sqlite:///:memory:", "a file"),
        ("broker_url", "sqlite:///", "a file"),
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(setting, url, cure):
    with pytest.raises(ValidationError, match=cure) as caught:
        Settings(**{setting: url})
    assert "secret" not in str(caught.value)


def test_make_starts_again_after_a_half_made_environment(tmp_path):
    """Without python3-venv, Debian's `venv` fails once it has linked the interpreter."""
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    venv.create(tmp_path / ".venv", symlinks=True)
    steps = subprocess.check_output(["make", "--dry-run", "install"], cwd=tmp_path, text=True)
    assert "-m venv .venv" in steps


@pytest.mark.parametrize(
    ("module", "heavy"), [("app.cli", {"numpy", "pydantic", "fastapi"}), ("app.api", {"numba"})]
)
def test_start_up_imports_no_more_than_it_needs(module, heavy):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert not heavy & set(loaded.split())


def test_metrics_and_logs_tell_of_jobs(api, service):
    def measured():
        families = text_string_to_metric_families(service.client().get("/metrics").text)
        found = [sample for family in families for sample in family.samples]
        return {(sample.name, *sample.labels.values()): sample.value for sample in found}

    before = measured()
    job = samples.quick(api, wait=60)
    api.job(job)
    after = measured()
    assert after["stane_jobs", "succeeded"] == before["stane_jobs", "succeeded"] + 1
    assert after["stane_stored_bytes",] > before["stane_stored_bytes",]
    assert after["stane_http_requests_total", "GET", "/v1/jobs/{job_id}", "200"] >= 1
    assert job["id"] not in repr(after)
    for event in ("job accepted", "job started", "work ended", "request"):
        until(lambda e=event: job["id"] in [r.get("job_id") for r in service.server.events(e)])


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({"cpu.max": "150000 100000", "memory.max": "1000"}, 1, 1000),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 8, None),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3, None),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8, None),
        ({"memory/memory.limit_in_bytes": "2000"}, 8, 2000),
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, files, cores, memory):
    monkeypatch.setattr(machine, "visible_cores", lambda: list(range(8)))
    unlimited = machine.memory(tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.cores(tmp_path), machine.memory(tmp_path)) == (cores, memory or unlimited)


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"STANE_{name.upper()}" not in page] == []


def test_every_dependency_has_a_lower_bound_and_a_pin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (ROOT / "requirements.txt").read_text()
    assert "://" not in pins
    for line in project["dependencies"] + project["optional-dependencies"]["dev"]:
        requirement = Requirement(line)
        pin = re.search(rf"^{requirement.name}==(\S+)", pins, re.MULTILINE)
        assert ">=" in line
        assert pin and pin[1] in requirement.specifier, f"run `make pins` for {line}"


def test_compose_restarts_checks_keeps_data_and_publishes_only_the_api():
    services = COMPOSE["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["test"]
        assert "container_name" not in service  # it would prevent --scale
    assert services["postgres"]["volumes"][0].split(":")[0] in COMPOSE["volumes"]
    assert re.search(
        r"^USER stane\n(.*\n)*RUN stane compile", (ROOT / "Dockerfile").read_text(), re.M
    )


def test_compose_accepts_the_file():
    for command in (["docker", "compose"], ["docker-compose"]):
        found = shutil.which(command[0]) and subprocess.run(
            [*command, "version"], capture_output=True
        )
        if found and found.returncode == 0 and b"version 1." not in found.stdout:
            subprocess.run([*command, "config", "--quiet"], cwd=ROOT, check=True)
            return
    pytest.skip("Docker Compose is not installed")


@on_postgres
def test_the_compose_services_share_a_split_job_as_processes(stack):
    """Runs each command with its environment. Only host names and ports are changed."""
    database = stack.settings["database_url"].rpartition("/")[2]
    local = {
        "${POSTGRES_PASSWORD:-stane}": "stane",
        "postgres:5432/stane": f"127.0.0.1:{stack.postgres.port}/{database}",
        "redis:6379": f"127.0.0.1:{stack.redis.port}",
        "5432": str(stack.postgres.port),
        "6379": str(stack.redis.port),
        "8000": str(stack.port),
    }
    tools = [Path(sys.executable).parent, Path(postgres_tool("pg_isready")).parent]
    path = os.pathsep.join([*map(str, tools), os.environ["PATH"]])

    def localised(text):
        return re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], text)

    def start(name, check=False):
        service = COMPOSE["services"][name]
        command = service["healthcheck"]["test"][1:] if check else service["command"]
        own = {key: localised(value) for key, value in service.get("environment", {}).items()}
        environment = os.environ | own | {"PATH": path}
        stack.processes.append(Process(list(map(localised, command)), environment, stack.folder))
        return stack.processes[-1]

    stack.redis.kill()
    assert start("worker", check=True).wait() == 1
    start("redis").await_output("Ready to accept")
    server, *workers = start("api"), start("worker"), start("worker")
    api = stack.client(server.await_output(r"stane_[0-9a-f]{64}")[0])
    for worker in workers:
        worker.ready()
    for name in COMPOSE["services"]:
        assert start(name, check=True).wait() == 0, name

    network = api.upload(samples.random_edges(200, 10, 8))
    spec = EVALUATION | {"repeats": 12}
    shared = api.read(f"{api.run(network, spec)}/result")
    assert all(worker.events("part started") for worker in workers)
    workers[0].terminate()
    workers[0].wait()
    assert api.read(f"{api.run(network, spec)}/result") == shared


def test_connections_send_each_write_at_once():
    listener = _listen("127.0.0.1", 0)
    with (
        listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
