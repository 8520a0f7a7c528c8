# Redis, two workers and the HTTP server. See docs/operations.md.
name: tracefield

x-tracefield: &tracefield
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

x-url: &url redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379

services:
  # No port is published: only these services, and containers that join their network, reach it.
  redis:
    build:
      context: ..
      dockerfile: docker/redis.Dockerfile
    restart: unless-stopped
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:?set REDIS_PASSWORD}
    volumes: ["data:/data"]
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$REDIS_PASSWORD" redis-cli ping | grep -q PONG']
      interval: 2s
      start_period: 5m

  worker:
    <<: *tracefield
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    environment:
      TRACEFIELD_URL: *url
    deploy:
      replicas: 2

  serve:
    <<: *tracefield
    command: [serve, --host, 0.0.0.0, --port, "8787"]
    environment:
      TRACEFIELD_URL: *url
      # Passed on if it is set. Otherwise the server draws a token, and prints it in its log.
      TRACEFIELD_TOKEN:
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["models:/models"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8787/health')"]
      interval: 10s

volumes:
  data:
  models:
