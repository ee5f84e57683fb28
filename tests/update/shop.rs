//! The user's database, and what an update must leave as it is.

use harness::{Conn, Server};

/// The layout of the table `events`.
pub const COARSE: &str = "time=31 worker=10 sequence=22 unit=1s epoch=2020-01-01";

pub fn create_roles(server: &Server) {
    server.connect().run("CREATE ROLE app LOGIN; CREATE ROLE operator");
}

pub fn fill(conn: &mut Conn) {
    conn.run(include_str!("shop.sql"));
}

/// The definitions, the rights, and the rows of the tables that no client writes to.
pub fn contents(conn: &mut Conn) -> String {
    conn.text(
        "SELECT * FROM customer_keys ORDER BY id;
         SELECT * FROM spring_customers ORDER BY created_at DESC LIMIT 5;
         SELECT min(created_at), max(created_at), count(*) FROM spring_customers;
         SELECT * FROM customers_rekey_map ORDER BY 1;
         SELECT * FROM notes ORDER BY id;
         SELECT * FROM layout_costs ORDER BY name;
         SET LOCAL enable_seqscan = off;
         SELECT name FROM layouts WHERE layout = 'sonyflake';
         RESET enable_seqscan;
         SELECT adrelid::regclass::text, pg_get_expr(adbin, adrelid)
         FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid
         WHERE relnamespace = 'public'::regnamespace ORDER BY 1, 2;
         SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename !~ '^snowflake'
         ORDER BY indexname;
         SELECT definition FROM pg_views WHERE schemaname = 'public' AND viewname !~ '^snowflake'
         ORDER BY viewname;
         SELECT proname, has_function_privilege('app', oid, 'EXECUTE'),
                has_function_privilege('operator', oid, 'EXECUTE')
         FROM pg_proc
         WHERE proname IN ('snowflake_accept_clock', 'snowflake_rekey', 'snowflake_daily_nextval')
         ORDER BY 1",
    )
}

/// A line for each object of the extension.
pub fn catalog(conn: &mut Conn) -> Vec<String> {
    let objects = include_str!("../server/install/catalog.sql");
    conn.column(&format!("SELECT objects::text FROM ({objects}) AS objects"))
}

pub fn version(conn: &mut Conn) -> String {
    conn.text("SELECT extversion FROM pg_extension WHERE extname = 'snowflake_id'")
}
