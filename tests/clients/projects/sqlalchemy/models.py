from sqlalchemy import BigInteger, func  # noqa: F401 (the manual's lines use them)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column  # noqa: F401


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    # The manual's lines go here.
    item: Mapped[str]
