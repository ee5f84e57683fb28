//! The online migration, on a server that has never seen the library.

use std::thread;

use harness::{Config, Server, output};

const SHOP: &str = "
    CREATE TABLE orders (id serial PRIMARY KEY, total int NOT NULL);
    CREATE TABLE lines (order_id int NOT NULL REFERENCES orders, total int NOT NULL);
    INSERT INTO orders (total) SELECT generate_series(1, 2000);
    INSERT INTO lines SELECT id, total FROM orders";
const SALE: &str = "WITH new AS (INSERT INTO orders (total) VALUES (-1) RETURNING id, total)
    INSERT INTO lines (order_id, total) TABLE new";

/// Runs the rows of a plan as the manual says, while another connection sells. Returns the sales.
fn run_under_writes(server: &Server, plan: &str) -> i64 {
    let file = server.dir().join("plan.sql");
    std::fs::write(&file, format!("SELECT sql FROM {plan} \\gexec\n")).unwrap();
    let mut psql = server.tool_as_owner("psql", "shop");
    psql.args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file);
    let (mut seller, mut sales) = (server.connect_as_owner("shop"), 0);
    thread::scope(|scope| {
        let migration = scope.spawn(|| output(&mut psql));
        while !migration.is_finished() {
            seller.run(&format!("{SALE}; SELECT pg_sleep(0.002)"));
            sales += 1;
        }
    });
    sales
}

#[test]
fn an_owner_migrates_a_live_table_with_an_undo_and_an_upgrade_in_between() {
    let server = Config::bare().start();
    let mut conn = server.create_portable_database("shop");
    assert_eq!(
        conn.text("SELECT count(*) FROM pg_available_extensions WHERE name = 'snowflake_id'"),
        "0"
    );
    conn.run(SHOP);
    let plan = "snowflake_online_plan('orders', layout => 'JS53', batch_rows => 500)";
    let before_the_swap = format!("{plan} WHERE phase IN ('prepare', 'backfill', 'index')");
    let migrating = "SELECT table_name FROM snowflake_online_progress()";

    let mut sales = run_under_writes(&server, &before_the_swap);
    assert_eq!(conn.text(migrating), "orders");
    sales += run_under_writes(&server, "snowflake_online_undo('orders')");
    assert_eq!(conn.text(migrating), "");

    sales += run_under_writes(&server, &before_the_swap);
    conn.load_portable();
    sales += run_under_writes(&server, plan);
    assert_eq!(conn.text(migrating), "");

    conn.run(SALE);
    let joined =
        "SELECT count(*) FROM orders JOIN lines ON (id, orders.total) = (order_id, lines.total)";
    assert_eq!(conn.one::<i64>(joined), 2000 + sales + 1);
    let newest = "SELECT pg_typeof(max(order_id)), now() - snowflake_time(max(order_id), 'js53') < '1 min' FROM lines";
    assert_eq!(conn.text(newest), "bigint|t");
}
