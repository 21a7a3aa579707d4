# cp ops/calliindex.env.example .env    and set the password in it
# docker compose up --build --detach --scale worker=2
# docker compose exec worker calliindex enqueue /data/scans.zip --wait
#
# No port is published: PostgreSQL and Redis answer only on this project's network.

x-calliindex: &calliindex
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  environment:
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

volumes:
  database:
  indexes:
