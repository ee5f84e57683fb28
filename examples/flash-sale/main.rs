//! 200 buyers compete for 100 items on a throwaway server, in each of three ways.

use std::thread;
use std::time::Instant;

use harness::{Config, Conn, eventually};

const BUYERS: i32 = 200;
const STOCK: i64 = 100;

/// One attempt by one buyer: whether it made an order.
type Buy = fn(&mut Conn, i32) -> bool;

fn conditional(conn: &mut Conn, buyer: i32) -> bool {
    conn.client.execute(include_str!("conditional.sql"), &[&buyer]).unwrap() == 1
}

fn check_then_update(conn: &mut Conn, buyer: i32) -> bool {
    in_stock(conn)
        && conn.client.execute(include_str!("check-then-update.sql"), &[&buyer]).unwrap() == 1
}

fn optimistic(conn: &mut Conn, buyer: i32) -> bool {
    let item = conn.client.query_one("SELECT stock, version FROM items", &[]).unwrap();
    let (stock, version): (i32, i32) = (item.get(0), item.get(1));
    stock > 0
        && conn.client.execute(include_str!("optimistic.sql"), &[&buyer, &version]).unwrap() == 1
}

fn in_stock(conn: &mut Conn) -> bool {
    conn.one("SELECT stock > 0 FROM items")
}

/// Lets every buyer try once, at the same moment. Returns how many were turned away too early, and
/// how many seconds the sale took.
fn open_the_doors(shop: &mut Conn, buyers: &mut [Conn], buy: Buy) -> (usize, f64) {
    // Holding the item's row until every buyer waits for it makes the race certain.
    shop.run("BEGIN; SELECT FROM items FOR UPDATE");
    thread::scope(|scope| {
        let attempts: Vec<_> = (1..)
            .zip(buyers)
            // Stock only falls, so any that is left after a refusal was there at the refusal.
            .map(|(buyer, conn)| scope.spawn(move || !buy(conn, buyer) && in_stock(conn)))
            .collect();
        eventually("every buyer waits for the item", || {
            shop.one::<i32>("SELECT count(*)::int FROM pg_locks WHERE NOT granted") == BUYERS
        });
        let start = Instant::now();
        shop.run("COMMIT");
        let refused = attempts.into_iter().map(|attempt| usize::from(attempt.join().unwrap()));
        (refused.sum(), start.elapsed().as_secs_f64())
    })
}

fn main() {
    let connections = (BUYERS + 10).to_string();
    let server = Config::default().set("max_connections", &connections).set("fsync", "on").start();
    let mut shop = server.connect();
    let mut buyers: Vec<_> = (0..BUYERS).map(|_| server.connect()).collect();
    // Keeps the server's start and the loading of the library out of the first sale's time.
    buyers.iter_mut().for_each(|conn| conn.run("SELECT snowflake_daily_nextval('warm-up')"));

    println!("{BUYERS} buyers, {STOCK} items\n");
    println!("{:<20}  sold  oversold  turned away while stock remained  orders a second", "way");
    let ways: [(&str, Buy); 3] = [
        ("conditional update", conditional),
        ("check, then update", check_then_update),
        ("optimistic version", optimistic),
    ];
    for (way, buy) in ways {
        shop.run(include_str!("schema.sql"));
        shop.run(&format!("INSERT INTO items VALUES (1, {STOCK})"));
        let (turned_away, seconds) = open_the_doors(&mut shop, &mut buyers, buy);
        let sold: i64 = shop.one("SELECT count(*) FROM orders");
        let (oversold, rate) = ((sold - STOCK).max(0), sold as f64 / seconds);
        println!("{way:<20}  {sold:>4}  {oversold:>8}  {turned_away:>32}  {rate:>15.0}");
    }
}
