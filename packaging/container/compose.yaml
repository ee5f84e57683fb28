# From this folder: HOSTNAME=$(hostname) POSTGRES_PASSWORD=... docker compose up --build
services:
  postgres:
    build: ../..
    # The machine's own name tells a reboot from a snapshot of the volume on another machine.
    hostname: ${HOSTNAME:?pass this machine's name}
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
