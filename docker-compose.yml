# The team set-up. docs/deploying.md explains it. To start, with Compose 2.24 or later:
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose up --build
#
# Any other setting goes in .env too. The secret key is made on the first start, in the data volume.

name: anotherdeepresearch

x-password: &password ${POSTGRES_PASSWORD:?Put a password of your own in .env}

x-app: &app
  build: .
  init: true
  restart: unless-stopped
  # Longer than web processes and workers take to drain.
  stop_grace_period: 45s
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://adr@postgres:5432/adr
    PGPASSWORD: *password
    REDIS_URL: redis://redis:6379/0
    ADR_DATA_DIR: /data
    ADR_PUBLIC_URL: ${ADR_PUBLIC_URL:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    OPENREWARD_API_KEY: ${OPENREWARD_API_KEY:-}
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *app
    command: [adr, serve, --host, 0.0.0.0, --port, "8080", --workers, "${WEB_PROCESSES:-4}"]
    ports:
      - ${WEB_ADDRESS:-127.0.0.1:8080}:8080
    ulimits:
      nofile: 65536
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/health'); assert c.getresponse().status == 200
      interval: 10s
      timeout: 5s
      start_period: 2m

  worker:
    <<: *app
    command: [adr, worker]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      test: [CMD, adr, worker, --check]
      interval: 1m
      timeout: 30s
      start_period: 2m

  postgres:
    image: postgres:15
    # Each web process and each worker opens up to 20 connections.
    command: [postgres, -c, "max_connections=${POSTGRES_CONNECTIONS:-200}"]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: adr
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it makes a new database, the server answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, adr]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    # It holds nothing that the database cannot make good, so it needs no volume.
    command: [redis-server, --save, "", --appendonly, "no"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 5s

volumes:
  data:
  postgres:
