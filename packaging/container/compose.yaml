# From this folder: POSTGRES_PASSWORD=... docker compose up --build
services:
  postgres:
    build: ../..
    # Each server that shares IDs with this one needs another number.
    command: [postgres, -c, snowflake_id.worker_id=1]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - data:/var/lib/postgresql
      - ./init.sql:/docker-entrypoint-initdb.d/snowflake_id.sql:ro

volumes:
  data: {}
