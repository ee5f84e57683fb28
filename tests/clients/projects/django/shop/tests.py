from django.core import serializers
from django.core.management.color import no_style
from django.db import connection, models
from django.test import TestCase
from django.test.utils import isolate_apps

from shop.models import Order


class Keys(TestCase):
    def test_bulk_create_gives_each_object_its_own_key_in_one_query(self):
        with self.assertNumQueries(1):
            orders = Order.objects.bulk_create(Order(item=str(n)) for n in range(500))
        stored = list(Order.objects.order_by("pk").values_list("pk", "item"))
        self.assertEqual([(order.pk, order.item) for order in orders], stored)

    def test_a_fixture_loads_with_its_keys(self):
        order = Order.objects.create(item="tea")
        fixture = serializers.serialize("json", [order])
        Order.objects.all().delete()
        for loaded in serializers.deserialize("json", fixture):
            loaded.save()
        # loaddata ends by resetting the sequences, of which this table has none.
        for sql in connection.ops.sequence_reset_sql(no_style(), [Order]):
            connection.cursor().execute(sql)
        self.assertEqual(Order.objects.get().pk, order.pk)
        self.assertGreater(Order.objects.create(item="cup").pk, order.pk)

    @isolate_apps("shop")
    def test_db_default_loses_the_keys_as_the_page_warns(self):
        class Plain(models.Model):
            new_id = models.Func(function="ids.snowflake_id", output_field=models.BigIntegerField())
            id = models.BigIntegerField(primary_key=True, db_default=new_id)

        with connection.schema_editor() as editor:
            editor.create_model(Plain)
        [plain] = Plain.objects.bulk_create([Plain()])
        self.assertIsInstance(Plain.objects.get().pk, int)
        self.assertNotIsInstance(plain.pk, int)
