"""Becomes `models.py` once the manual's field is there."""

from django.db import models

from shop.fields import SnowflakeField


class Order(models.Model):
    id = SnowflakeField(primary_key=True)
    item = models.TextField()
