name: goldloop

x-goldloop: &goldloop
  image: goldloop
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  environment:
    GOLDLOOP_DATABASE_URL: postgresql://goldloop@postgres/goldloop
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Choose one, in deploy/.env}
    GOLDLOOP_REDIS_URL: redis://redis
    GOLDLOOP_PUBLIC_URL: ${GOLDLOOP_PUBLIC_URL:-}
    GOLDLOOP_ENCODERS: ${GOLDLOOP_ENCODERS:-}
    GOLDLOOP_HOSTS: web,${GOLDLOOP_HOSTS:-}
    # The rest are passed on if they are set.
    GOLDLOOP_LOG_LEVEL:
    GOLDLOOP_KEPT_ROUNDS:
    GOLDLOOP_PRIVATE_WEBHOOKS:
    GOLDLOOP_CACHE_GB:
    # Without these, the store is a folder in the volume.
    GOLDLOOP_STORE_URL:
    AWS_ENDPOINT_URL:
    AWS_DEFAULT_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
  volumes: [data:/data]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *goldloop
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/health')"]

  rounds:
    <<: *goldloop
    command: [worker, --queue, rounds]

  heavy:
    <<: *goldloop
    command: [worker, --queue, heavy]

  gpu:
    <<: *goldloop
    profiles: [gpu]
    image: goldloop:cuda
    build: { context: .., dockerfile: deploy/Dockerfile, args: { TORCH: cuda } }
    command: [worker, --queue, heavy]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: goldloop
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, goldloop]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds nothing that SQL cannot give back.
    command: [redis-server, --save, ""]

volumes:
  data:
  postgres:
