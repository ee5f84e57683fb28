//! The recipe of docs/frameworks.md for Django.

use harness::project::{FRAMEWORKS_PAGE as PAGE, Project};

const NEW_MODELS: &str = "django_creates_rows_and_finds_no_drift";

/// A project that has the page's field, and has done nothing with it yet.
fn with_the_field() -> Project {
    let project = Project::copy_of("django").install_in_own_schema();
    project.follow(PAGE, NEW_MODELS);
    project
}

#[test]
fn django_creates_rows_and_finds_no_drift() {
    let project = with_the_field();
    project.shell(
        "mv shop/orders.py shop/models.py
         python manage.py makemigrations billing shop
         python manage.py migrate
         python manage.py makemigrations --check
         python manage.py shell -c 'Order.objects.create(); \
                                    Order.objects.bulk_create(Order() for _ in range(500))'",
    );
    project.assert_snowflake_keys("shop_order", "twitter", 501);
    assert!(project.shell("python manage.py test shop 2>&1").contains("Ran 3 tests"));
}

#[test]
fn the_default_auto_field_reaches_many_to_many_tables() {
    let project = with_the_field();
    let links = "    related = models.ManyToManyField('self', symmetrical=False)\n";
    project.write("billing/models.py", &(project.read("billing/models.py") + links));
    project.shell(
        "export AUTO_FIELD=shop.fields.SnowflakeField
         python manage.py makemigrations billing
         python manage.py migrate
         python manage.py makemigrations --check
         python manage.py shell -c 'line = Invoice.objects.create().line_set.create(); \
                                    line.related.add(line)'",
    );
    for table in ["billing_invoice", "billing_line", "billing_line_related"] {
        project.assert_snowflake_keys(table, "twitter", 1);
    }
}

#[test]
fn django_adopts_an_identity_key_in_a_migration() {
    let project = with_the_field();
    let add_invoice = "python manage.py shell -c 'Invoice.objects.create().line_set.create()'";
    project.shell("python manage.py makemigrations billing && python manage.py migrate");
    project.shell(add_invoice);
    let mut conn = project.connect();
    conn.run("CREATE VIEW billed AS SELECT invoice_id FROM billing_line");
    let key = "SELECT data_type, is_identity FROM information_schema.columns
               WHERE table_name = 'billing_invoice' AND column_name = 'id'";
    assert_eq!(conn.text(key), "integer|YES");
    let reference = "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
                     WHERE conrelid = 'billing_line'::regclass AND contype = 'f'";
    let reference_before = conn.text(reference);

    let model = "from shop.fields import SnowflakeField
class Invoice(models.Model):
    id = SnowflakeField(primary_key=True)";
    project.edit("billing/models.py", "class Invoice(models.Model):", model);
    project.follow(PAGE, "django_adopts_an_identity_key_in_a_migration");
    project.shell("python manage.py migrate && python manage.py makemigrations --check");
    project.shell(add_invoice);

    assert_eq!(conn.text(key), "bigint|NO");
    assert_eq!(conn.text(reference), reference_before);
    project.assert_snowflake_keys("billing_invoice", "twitter", 1);
    let invoices: Vec<i64> = conn.column("SELECT id FROM billing_invoice ORDER BY id");
    assert_eq!((invoices.len(), invoices[0]), (2, 1));
    assert_eq!(conn.column::<i64>("SELECT invoice_id FROM billed ORDER BY 1"), invoices);
}
