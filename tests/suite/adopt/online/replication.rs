//! Migrating a table that is published, and one that is subscribed.

use harness::{Config, Conn, Server, blocks_run_by, eventually};

use super::twins::BEFORE_SWAP;
use crate::adopt::{add_roles, type_of};

const PLAN: &str = "snowflake_online_plan('customers')";
const TABLES: &str = "
    CREATE TABLE customers (id serial PRIMARY KEY, n int);
    CREATE TABLE orders (
        n int PRIMARY KEY, customer_id int REFERENCES customers ON UPDATE CASCADE ON DELETE CASCADE)";
const ROWS: &str =
    "SELECT id, c.n, o.n FROM customers c FULL JOIN orders o ON customer_id = id ORDER BY 1, 3";

/// Both servers, and a connection to each as the tables' owner.
fn subscribe() -> ([Server; 2], [Conn; 2]) {
    let config = Config::default().set("wal_level", "logical");
    let config = config.set("wal_retrieve_retry_interval", "100ms");
    let servers = [config.clone().start(), config.set("snowflake_id.worker_id", "2").start()];
    let mut owners = servers.each_ref().map(add_roles);
    owners.iter_mut().for_each(|owner| owner.run(TABLES));
    owners[0].run(
        "INSERT INTO customers (n) SELECT generate_series(1, 100);
         INSERT INTO orders SELECT n, id FROM customers",
    );
    servers[0].connect().run("CREATE PUBLICATION everything FOR ALL TABLES");
    servers[1].connect().run(&format!(
        "CREATE SUBSCRIPTION everything CONNECTION '{}' PUBLICATION everything",
        servers[0].conninfo()
    ));
    catch_up(&mut owners);
    (servers, owners)
}

fn write(publisher: &mut Conn, turn: usize) {
    publisher.run(&format!(
        "WITH new AS (INSERT INTO customers (n) VALUES (1000 + {turn}) RETURNING n, id)
         INSERT INTO orders (n, customer_id) TABLE new;
         UPDATE customers SET id = -id WHERE n = 1 + {turn}; DELETE FROM customers WHERE n = 50 + {turn}"
    ));
}

#[track_caller]
fn catch_up([publisher, subscriber]: &mut [Conn; 2]) {
    let rows = publisher.text(ROWS);
    eventually("the subscriber has the same rows", || subscriber.text(ROWS) == rows);
}

#[test]
fn a_subscriber_ends_up_with_the_right_rows() {
    let (servers, mut owners) = subscribe();
    let steps = blocks_run_by("docs/migrating.md", "a_subscriber_ends_up_with_the_right_rows");
    let risks = owners[0].text(&format!("SELECT note FROM {PLAN}"));
    assert!(risks.contains("ALTER TABLE public.orders ADD COLUMN customer_id_snowflake bigint"));

    owners[1].run(&steps[0]);
    for (turn, statement) in owners[0].statements_of(PLAN).iter().enumerate() {
        owners[0].run(statement);
        write(&mut owners[0], turn);
    }
    catch_up(&mut owners);
    owners[1].run(&steps[1]);
    write(&mut owners[0], 40);
    catch_up(&mut owners);
    assert!(owners[1].one::<bool>("SELECT max(customer_id) > 1e15 FROM orders"));
    assert!(!servers[1].log().contains("ERROR"));
}

#[test]
fn a_subscribers_own_migration_copies_what_its_apply_worker_writes() {
    let (_servers, mut owners) = subscribe();
    owners[1].run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    write(&mut owners[0], 0);
    catch_up(&mut owners);
    owners[1].run_plan(PLAN);
    write(&mut owners[0], 1);
    catch_up(&mut owners);
    assert_eq!(type_of(&mut owners[1], "orders", "customer_id"), "bigint");
}
