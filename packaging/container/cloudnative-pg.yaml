apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: shop
spec:
  instances: 3
  # Build the Dockerfile with CloudNativePG's own image as BASE, and push it. The operator reads
  # PostgreSQL's version from the start of the tag.
  imageName: registry.example/postgresql:18.1-snowflake-id
  postgresql:
    parameters:
      # The instances share the number, since only the primary generates. Another cluster that
      # shares IDs with this one needs another, and so does one that is restored from its backup.
      snowflake_id.worker_id: "1"
  bootstrap:
    initdb:
      postInitApplicationSQL:
        - CREATE EXTENSION snowflake_id
  storage:
    size: 1Gi
