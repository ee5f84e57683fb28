//! Migrating a table that is published, and one that is subscribed.

use harness::{Config, Conn, Server, blocks_run_by, eventually};

use super::assert_nothing_is_left;
use crate::migrate::add_roles;

const PLAN: &str = "snowflake_online_plan('customers')";
const TABLES: &str = "
    CREATE TABLE customers (id serial PRIMARY KEY, n int);
    CREATE TABLE orders (
        n int PRIMARY KEY, customer_id int REFERENCES customers ON UPDATE CASCADE ON DELETE CASCADE,
        twice int GENERATED ALWAYS AS (2 * n) STORED);
    CREATE TABLE calls (customer_id int REFERENCES customers ON UPDATE CASCADE ON DELETE CASCADE);
    ALTER TABLE calls REPLICA IDENTITY FULL";
const ROWS: &str = "
    SELECT id, c.n, o.n FROM customers c FULL JOIN orders o ON customer_id = id ORDER BY 1, 3;
    TABLE calls ORDER BY 1";

/// Both servers, and a connection to each as the tables' owner.
fn subscribe(published: &str) -> ([Server; 2], [Conn; 2]) {
    let config = Config::default().set("wal_level", "logical");
    let config = config.set("wal_retrieve_retry_interval", "100ms");
    let servers = [config.clone().start(), config.set("snowflake_id.worker_id", "2").start()];
    let mut owners = servers.each_ref().map(add_roles);
    owners.iter_mut().for_each(|owner| owner.run(TABLES));
    owners[0].run(
        "INSERT INTO customers (n) SELECT generate_series(1, 100);
         INSERT INTO orders SELECT n, id FROM customers; INSERT INTO calls SELECT id FROM customers",
    );
    let creator = if published.starts_with("TABLE ") { "user=owner" } else { "" };
    servers[0].connect_with(creator).run(&format!("CREATE PUBLICATION everything FOR {published}"));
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

fn follows(published: &str, needs_stand_ins: bool) {
    let (servers, mut owners) = subscribe(published);
    let steps = blocks_run_by("docs/migrating.md", "a_subscriber_ends_up_with_the_right_rows");
    owners[1].run(&steps[0]);
    let stand_ins = owners[0].text(&steps[1]);
    assert_eq!(!stand_ins.is_empty(), needs_stand_ins);
    owners[1].run(&stand_ins);
    for (turn, statement) in owners[0].statements_of(PLAN).iter().enumerate() {
        owners[0].run(statement);
        write(&mut owners[0], turn);
        catch_up(&mut owners);
        assert_eq!(owners[1].text("SELECT * FROM snowflake_online_progress()"), "");
    }
    let drops = owners[1].text(steps[2].trim_end().trim_end_matches("\\gexec"));
    owners[1].run(&drops.replace('\n', ";"));
    write(&mut owners[0], 40);
    catch_up(&mut owners);
    assert!(owners[1].one::<bool>("SELECT max(customer_id) > 1e15 FROM orders"));
    assert!(!servers[1].log().contains("ERROR"));
    assert_nothing_is_left(&mut owners[1]);
}

#[test]
fn a_subscriber_ends_up_with_the_right_rows() {
    follows("TABLE customers, orders, calls", false);
    follows("ALL TABLES", true);
}

#[test]
fn a_table_that_a_subscription_feeds_is_a_blocker() {
    let (_servers, [_, mut subscriber]) = subscribe("ALL TABLES");
    let first = &subscriber.statements_of(PLAN)[0];
    subscriber.refuses(first, "55000", "gets rows from a subscription");
}
