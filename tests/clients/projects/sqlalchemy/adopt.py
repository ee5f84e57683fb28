from alembic import op

revision = "adopt"
down_revision = None


def upgrade():
    op.execute("CALL ids.snowflake_adopt('orders')")
    op.execute("ALTER TABLE orders ALTER id SET DEFAULT ids.snowflake_id()")
