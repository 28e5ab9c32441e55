# A team's Elroi: Postgres, the app, the gateway and two workers. docs/teams.md says how to use it.
x-database: &database
  ELROI_DATABASE_URL: postgresql://elroi:${POSTGRES_PASSWORD:?set it in .env}@postgres/elroi

x-elroi: &elroi
  build: .
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: elroi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=200]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, elroi]
      interval: 2s
      retries: 30

  app:
    <<: *elroi
    command: [ui, --queue, --host, 0.0.0.0, --port, "8501"]
    environment:
      <<: *database
      ELROI_UI_PASSWORD: ${ELROI_UI_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:8501:8501"]
    volumes: ["home:/data"]

  gateway:
    <<: *elroi
    command: [serve, --queue, --host, 0.0.0.0]
    environment:
      <<: *database
      ELROI_JWT_SECRET: ${ELROI_JWT_SECRET:?set it in .env}
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["home:/data"]

  worker:
    <<: *elroi
    command: [worker]
    environment:
      <<: *database
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
    # Only for config.yaml. A worker needs no squads: each run carries its own.
    volumes: ["home:/data:ro"]
    stop_grace_period: 130s
    deploy: {replicas: 2}

volumes:
  postgres:
  home:
