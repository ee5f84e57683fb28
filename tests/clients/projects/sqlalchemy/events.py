from models import Base
from sqlalchemy import BigInteger, func, text
from sqlalchemy.orm import Mapped, mapped_column

JS53 = text("'js53'::ids.snowflake_layout")


class Event(Base):
    __tablename__ = "events"
    __table_args__ = {"schema": "store"}

    id: Mapped[int] = mapped_column(
        BigInteger, primary_key=True, server_default=func.ids.snowflake_id(JS53, monotonic=True)
    )
