import os
from pathlib import Path

import psycopg

carts = [(f"customer {n}", [f"tea {n}", f"cup {n}"]) for n in range(1000)]

# PgBouncer before 1.21 cannot pool prepared statements.
with psycopg.connect(os.environ["DATABASE_URL"], prepare_threshold=None) as conn:
    cursor = conn.execute(Path("fetch.sql").read_text())
    ids = [cart_id for (cart_id,) in cursor]
    conn.commit()

    with cursor.copy("COPY carts (id, customer) FROM STDIN") as copy:
        for cart_id, (customer, _) in zip(ids, carts, strict=True):
            copy.write_row((cart_id, customer))
    with cursor.copy("COPY cart_items (cart_id, item) FROM STDIN") as copy:
        for cart_id, (_, items) in zip(ids, carts, strict=True):
            for item in items:
                copy.write_row((cart_id, item))
