import os

import events  # noqa: F401 (importing it adds its table to the metadata)
from alembic import context
from models import Base
from sqlalchemy import create_engine

with create_engine(os.environ["DATABASE_URL"]).connect() as connection:
    context.configure(
        connection,
        target_metadata=Base.metadata,
        compare_server_default=True,
        include_schemas=True,
        include_name=lambda name, kind, _: kind != "schema" or name not in ("ids", "_snowflake"),
    )
    with context.begin_transaction():
        context.run_migrations()
