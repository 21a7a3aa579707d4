# cp ops/calliindex.env.example .env    and set the password and the token in it
# docker compose up --build --detach --scale worker=2
# docker compose exec worker calliindex enqueue /data/scans.zip --wait
#
# Only the web service's port is published, and only on the host's loopback.

x-calliindex: &calliindex
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  environment: &environment
    CALLIINDEX_HOME: /var/lib/calliindex
    CALLIINDEX_DATABASE_URL: postgresql+psycopg://calliindex@postgres:5432/calliindex
    CALLIINDEX_BROKER_URL: redis://redis:6379/0
    # Kept out of the URL, where characters such as @ and / would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?copy ops/calliindex.env.example to .env and set it}
  volumes:
    - indexes:/var/lib/calliindex
    - ${SOURCE_FOLDER:-./data}:/data:ro

x-long-running: &long-running
  restart: unless-stopped
  healthcheck:
    test: [CMD, calliindex, health]
    interval: 1m
    timeout: 30s
  depends_on:
    migration:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: calliindex
      POSTGRES_USER: calliindex
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's temporary first-run server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=calliindex]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    restart: unless-stopped
    # Jobs are rows in PostgreSQL and Redis only wakes the workers, so it saves nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 24

  migration:
    <<: *calliindex
    command: [calliindex, db, upgrade]
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: [*calliindex, *long-running]
    command: [calliindex, worker]
    stop_grace_period: 1m

  beat:
    <<: [*calliindex, *long-running]
    command: [calliindex, beat]

  web:
    <<: [*calliindex, *long-running]
    # A container's own loopback cannot be published, so the token is required.
    command: [calliindex, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      CALLIINDEX_ACCESS_TOKEN: ${ACCESS_TOKEN:?copy ops/calliindex.env.example to .env and set it}
      CALLIINDEX_ALLOWED_HOSTS: ${ALLOWED_HOSTS:-}
    ports:
      - 127.0.0.1:${WEB_PORT:-8000}:8000
    stop_grace_period: 15s

volumes:
  database:
  indexes:
