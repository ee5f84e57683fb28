import os

from models import Order
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

with Session(create_engine(os.environ["DATABASE_URL"])) as session, session.begin():
    orders = [Order(item=f"cup {n}") for n in range(500)]
    session.add_all(orders)
    session.flush()
    for order in orders:
        print(order.id, order.item)
