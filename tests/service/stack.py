"""Real processes for tests and benchmarks: Postgres, Redis, the API and workers, all throwaway."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx
import psutil
import psycopg
import redis
from sqlalchemy import func, select

from store import keys
from store.database import Database
from store.settings import Settings

STANE = str(Path(sys.executable).with_name("stane"))
PATIENCE = 120  # seconds; generous, since a passing test never waits it out


def until(condition, seconds=PATIENCE, what="the condition"):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not hold within {seconds} s"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_tool(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else shutil.which(name)


def servers_installed():
    return bool(postgres_tool("initdb") and shutil.which("redis-server"))


class Postgres:
    def __init__(self, durable=False):
        self.folder = Path(tempfile.mkdtemp(prefix="stane-postgres-"))
        self.port = free_port()
        self._options = f"-p {self.port} -k {self.folder} -h 127.0.0.1 -c fsync={durable}"
        self.user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=stane", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, tool, *arguments, check=True):
        command = [postgres_tool(tool), "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL
        )

    def start(self):
        self._run("pg_ctl", "-o", self._options, "-l", self.folder / "log", "start")

    def crash(self):
        self._run("pg_ctl", "-m", "immediate", "stop", check=False)

    def url(self, database="postgres"):
        return f"postgresql://stane@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)


class Redis:
    """Keeps nothing on disk, so it always starts empty."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir()
        )
        until(self._answers, what="Redis answering")

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def depth(self):
        with redis.Redis.from_url(self.url) as client:
            return client.llen("stane")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Process(subprocess.Popen):
    """A `stane` command in a process group of its own, with its output in a file."""

    def __init__(self, command, environment, folder):
        self.log = folder / f"{secrets.token_hex(4)}.log"
        with self.log.open("wb") as output:
            super().__init__(
                command,
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    @property
    def output(self):
        return self.log.read_text()

    def events(self, event):
        lines = self.output.splitlines(keepends=True)
        records = [json.loads(line) for line in lines if line[0] + line[-1] == "{\n"]
        return [record for record in records if record["event"] == event]

    def await_output(self, pattern):
        def found():
            assert self.poll() is None, f"the process exited:\n{self.output}"
            return re.search(pattern, self.output)

        return until(found, 2 * PATIENCE, f"output {pattern!r}")  # it may have kernels to compile

    def ready(self):
        self.await_output("worker ready")
        return self

    def family(self):
        with suppress(psutil.Error):
            if self.poll() is None:
                return [psutil.Process(self.pid), *psutil.Process(self.pid).children(True)]
        return []

    def children(self):
        """The processes that run jobs."""
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if "spawn_main" in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def signal_all(self, number):
        for process in self.family():
            with suppress(psutil.Error):
                process.send_signal(number)

    def close(self):
        self.signal_all(signal.SIGKILL)
        self.wait()


def assert_problem(response, status, kind, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["type"]) == (status, f"urn:stane:{kind}"), problem
    for word in words:
        assert word in problem["detail"], problem


class Client(httpx.Client):
    """An HTTP client with the steps that most tests repeat."""

    def upload(self, content, name="edges.csv", **options):
        response = self.post("/v1/networks", files={"file": (name, content)}, data=options)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def submit(self, network_id, spec, wait=0):
        headers = {"Prefer": f"wait={wait}"} if wait else {}
        body = {"network_id": network_id, "spec": spec}
        response = self.post("/v1/jobs", json=body, headers=headers)
        assert response.status_code == 202, response.text
        return response.json()

    def run(self, network_id, spec):
        """Return the path of the job, once it has succeeded."""
        job = self.submit(network_id, spec, wait=PATIENCE)
        assert job["status"] == "succeeded", job
        return f"/v1/jobs/{job['id']}"

    def read(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.json()

    def every(self, path, **query):
        """The items of all the pages of a list."""
        page = self.read(path, **query)
        return page["items"] + (self.every(page["next"]) if page["next"] else [])

    def job(self, job, wait=0):
        response = self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": f"wait={wait}"})
        assert response.status_code == 200, response.text
        return response.json()

    def ended(self, job):
        return self.job(job, wait=PATIENCE)

    def await_running(self, job, attempt=1):
        def running():
            now = self.job(job)
            assert now["status"] in ("queued", "running"), now
            return now["status"] == "running" and now["attempts"] == attempt

        until(running, what="the job running")


class Stack:
    """One deployment: on SQLite, or on a new database of `postgres` with a Redis of its own."""

    def __init__(self, folder, postgres=None, **settings):
        self.folder, self.postgres = Path(folder), postgres
        self.scratch = self.folder / "tmp"
        self.scratch.mkdir()
        self.redis = Redis() if postgres else None
        self.settings = {"data_dir": self.folder / "data"}
        if postgres:
            self.settings |= {"database_url": postgres.new_database(), "broker_url": self.redis.url}
        self.settings |= settings
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.executable = [STANE]
        self.processes, self._clients = [], []

    def environment(self, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STANE_")}
        own = {f"STANE_{k.upper()}": str(v) for k, v in (self.settings | settings).items()}
        return inherited | own | {"TMPDIR": str(self.scratch)}

    def start(self, *arguments, **settings):
        process = Process([*self.executable, *arguments], self.environment(**settings), self.folder)
        self.processes.append(process)
        return process

    def serve(self, *arguments, **settings):
        server = self.start("serve", "--port", str(self.port), *arguments, **settings)
        server.await_output("STANE is at")
        return server

    def api(self, **settings):
        return self.serve("--no-worker", **settings)

    def worker(self, **settings):
        return self.start("worker", **settings)

    def freeze(self, process):
        """Not in the instant that it holds SQLite's one write lock, which would stop everyone."""
        with self.db.transaction():
            process.signal_all(signal.SIGSTOP)

    def command(self, *arguments, **settings):
        options = {"cwd": self.folder, "capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(
            [*self.executable, *arguments], env=self.environment(**settings), **options
        )

    @cached_property
    def db(self):
        return Database(Settings(**{"database_url": None, "broker_url": None} | self.settings))

    def count_rows(self, table, **where):
        with self.db.connect() as connection:
            return connection.scalar(select(func.count()).select_from(table).filter_by(**where))

    def new_key(self):
        return keys.create(self.db, secrets.token_hex(8))

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = Client(
            base_url=self.url, headers=headers, timeout=2 * PATIENCE, trust_env=False, verify=False
        )
        self._clients.append(client)
        return client

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for resource in (*self._clients, *self.processes):
            resource.close()
        self.db.engine.dispose()
        if self.redis:
            self.redis.kill()
