//! docs/migrating.md, with a Django application that serves HTTP requests throughout, and with plpgsql_check.

use std::fs;
use std::thread;

use harness::{blocks_run_by, eventually, repository};

use harness::project::Project;

/// Ends the application when the test ends, however that happens.
struct Shutdown<'a>(&'a Project);

impl Drop for Shutdown<'_> {
    fn drop(&mut self) {
        self.0.write("stop", "");
    }
}

#[test]
fn django_keeps_serving_through_an_online_migration() {
    let project = Project::copy_of("django");
    let application = repository().join("tests/clients/projects/serve_billing.py");
    project.write("serve_billing.py", &fs::read_to_string(application).unwrap());
    project.shell("python manage.py makemigrations billing && python manage.py migrate");
    let mut conn = project.connect();
    conn.run(
        "INSERT INTO billing_invoice (customer) SELECT 'old' FROM generate_series(1, 20000);
         INSERT INTO billing_line (invoice_id) SELECT id FROM billing_invoice",
    );

    let steps =
        blocks_run_by("docs/migrating.md", "django_keeps_serving_through_an_online_migration");
    project.save(&steps[0]);
    project.shell(&steps[1]);
    let mut has_served = |condition: &str| {
        let served = format!(
            "SELECT count(*) > 5 FROM billing_invoice WHERE customer = 'paid' AND {condition}"
        );
        eventually("the application serves requests", || conn.one(&served));
    };
    let visits = thread::scope(|scope| {
        let shutdown = Shutdown(&project);
        let application = scope.spawn(|| project.shell("python serve_billing.py"));
        has_served("id < 1e9");
        project.shell(&steps[2]);
        has_served("id > 1e15");
        drop(shutdown);
        application.join().unwrap()
    });

    let lines = "SELECT count(*) FROM billing_invoice i JOIN billing_line ON invoice_id = i.id
                 GROUP BY customer ORDER BY customer";
    assert_eq!(conn.text(lines), format!("20000\n{}", visits.trim()));
    project.shell("python manage.py makemigrations --check billing");
}

#[test]
fn plpgsql_check_names_a_routine_that_passes_a_key_through_a_record() {
    let project = Project::empty();
    let mut conn = project.connect();
    conn.run(
        "CREATE TABLE t (id serial PRIMARY KEY);
         CREATE FUNCTION used(integer) RETURNS void LANGUAGE sql AS '';
         CREATE PROCEDURE use_all() LANGUAGE plpgsql
             AS 'DECLARE r record; BEGIN FOR r IN SELECT * FROM t LOOP PERFORM used(r.id); END LOOP; END'",
    );
    let named = "SELECT note FROM snowflake_online_plan('t') WHERE note ~ 'use_all'";
    assert_eq!(conn.text(named), "");
    project.admin().run("CREATE EXTENSION plpgsql_check");
    assert!(conn.text(named).contains("function used(bigint) does not exist"));
}
