# `docker compose up --detach`, then `docker compose logs api` shows the first API key.
# More workers: `docker compose up --detach --scale worker=4`. See docs/operations.md.
name: stane

x-stane: &stane
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env  # any other STANE_ settings
      required: false
  environment:
    STANE_DATABASE_URL: postgresql://stane:${POSTGRES_PASSWORD:-stane}@postgres:5432/stane
    STANE_BROKER_URL: redis://redis:6379/0
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: json-file
    options:
      max-size: 20m
      max-file: "5"

services:
  api:
    <<: *stane
    command: [stane, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - ${STANE_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1", 8000); c.request("GET", "/readyz"); assert c.getresponse().status == 200
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *stane
    command: [stane, worker]
    healthcheck:
      test: [CMD, stane, health]
      interval: 60s
      timeout: 30s
      start_period: 30s

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: stane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-stane}
      POSTGRES_DB: stane
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, stane]
      interval: 5s
      timeout: 5s
      start_period: 30s
    logging: *logging

  redis:
    image: redis:7-bookworm
    restart: unless-stopped
    # It holds only wake-ups, which are sent again, so it saves nothing.
    command: [redis-server, --port, "6379", --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s
      timeout: 5s
    logging: *logging

volumes:
  postgres:
