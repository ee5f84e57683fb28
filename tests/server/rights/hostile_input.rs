//! Every function and procedure, fed NULLs, extremes and 10 MB strings, gives a result or a clear
//! error. They are found in the catalog, so a new one is covered without a word here.

use std::collections::HashSet;

use harness::{Config, Conn};
use postgres::error::DbError;

/// What the routines may work on. It is made afresh after each procedure that may have changed it.
const TABLES: &str = "
    DROP SCHEMA IF EXISTS shop CASCADE;
    CREATE SCHEMA shop;
    CREATE TABLE shop.orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), at timestamptz);
    INSERT INTO shop.orders VALUES (1, '2024-01-01');
    CREATE TABLE shop.events (id bigint DEFAULT snowflake_nextval()) PARTITION BY RANGE (id);
    CREATE TABLE shop.nothing ();
    CREATE VIEW shop.totals AS SELECT 1 AS id";

/// A value that the routine accepts, so that a hostile one beside it gets past the first check.
fn ordinary(routine: &str, name: &str, sql_type: &str) -> &'static str {
    match (name, sql_type) {
        (_, "regclass") if routine.contains("partition") => "'shop.events'",
        (_, "regclass") => "'shop.orders'",
        ("column_name", _) => "'id'",
        ("time_column", _) => "'at'",
        ("map_table", _) => "'shop.map'",
        ("every", _) => "'1 day'",
        ("generator", _) => "'snowflake_id'",
        ("pause", _) => "'10ms'",
        ("alphabet", _) => "'base32'",
        ("text", _) => "'1ASD13XH1F800'",
        ("ulid", _) => "'01G6NH30A9000000000001F800'",
        (_, "uuid") => "'0181ab11-8149-7000-8000-00000017a000'",
        (_, "snowflake_layout" | "cstring") => "'twitter'",
        (_, "text" | "name") => "'orders'",
        (_, "bytea") => "'sixteen byte key'",
        (_, "bigint" | "integer" | "smallint" | "oid") => "1",
        (_, "timestamp with time zone") => "'2024-01-01'",
        (_, "interval") => "'1 day'",
        (_, "boolean") => "false",
        _ => "NULL",
    }
}

/// `chr(255)` is two bytes in UTF8, and in the other encodings one byte that is no UTF-8.
const STRINGS: &[&str] = &[
    "''",
    "E' \\t\\n'",
    "E'\\x01\\x7f'",
    r#"'"''; %s %1$I \ $$ {}.'"#,
    "'a.b.c.d'",
    "chr(255)",
    "repeat(chr(255), 13)",
    "repeat('z', 26)",
    "'time=41 sequence=12 epoch=' || chr(255)",
    "ten_mb('x')",
    "ten_mb(' ')",
    "ten_mb('9')",
    "ten_mb(chr(255))",
];

/// Beside these, every argument is given NULL.
fn extremes(sql_type: &str) -> &'static [&'static str] {
    match sql_type {
        "text" | "name" | "cstring" => STRINGS,
        "bytea" => &["''", "'\\x00'", "repeat('k', 24)", "repeat('k', 33)", "ten_mb('k')"],
        "boolean" => &["true"],
        "smallint" => &["-32768", "0", "32767"],
        "integer" => &["-2147483648", "-1", "0", "2147483647"],
        "bigint" => &["-9223372036854775808", "-1", "0", "1::int8 << 53", "9223372036854775807"],
        "oid" => &["0", "4294967295"],
        "uuid" => &["repeat('0', 32)", "repeat('f', 32)", "'ffffffff-ffff-7000-8000-000000000000'"],
        "timestamp with time zone" => &[
            "'-infinity'",
            "'4714-11-24 00:00+00 BC'",
            "'epoch'",
            "'294276-12-31 23:59:59.999999+00'",
            "'infinity'",
        ],
        "interval" => &[
            "'-178000000 years'",
            "'-1 us'",
            "'0'",
            "'1 us'",
            "'1 month -30 days'",
            "'2147483647 days'",
            "'178000000 years'",
        ],
        "regclass" => &[
            "0",
            "4294967295",
            "'pg_class'",
            "'snowflake_reservation'",
            "'shop.orders'",
            "'shop.orders_pkey'",
            "'shop.events'",
            "'shop.nothing'",
            "'shop.totals'",
        ],
        "snowflake_layout" => &[
            "'daily'",
            "'mastodon'",
            "'time=1 sequence=62 epoch=0'",
            "'time=1 datacenter=31 worker=31 sequence=0 epoch=0'",
            "'time=53 worker=10 sequence=0 epoch=0'",
            "'time=43 worker=1 sequence=19 unit=1s epoch=0'",
            "'time=1 worker=1 sequence=1 epoch=9224318015999997ms'",
        ],
        array if array.ends_with("[]") => &["'{}'", "'{NULL}'", "'{{NULL}, {NULL}}'"],
        _ => &[],
    }
}

struct Argument {
    sql_type: String,
    ordinary: &'static str,
    hostile: Vec<&'static str>,
}

struct Routine {
    name: String,
    is_procedure: bool,
    is_rust: bool,
    arguments: Vec<Argument>,
}

/// All but those that take `internal`, which SQL cannot call.
fn routines(conn: &mut Conn) -> Vec<Routine> {
    let catalog = "
        SELECT concat(nullif(pronamespace::regnamespace::text, 'public') || '.', proname),
            prokind = 'p', lanname = 'c', coalesce(proargnames, '{}'),
            ARRAY(SELECT format_type(type, NULL) FROM unnest(proargtypes) AS type)
        FROM pg_proc p
        JOIN pg_language l ON l.oid = prolang
        JOIN pg_depend ON (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e')
        JOIN pg_extension e ON e.oid = refobjid AND extname = 'snowflake_id'
        WHERE 'internal'::regtype <> ALL (proargtypes)
        ORDER BY proname, p.oid";
    let routine = |row: &postgres::Row| {
        let (name, names, types): (String, Vec<&str>, Vec<String>) =
            (row.get(0), row.get(3), row.get(4));
        let argument = |(i, sql_type): (usize, String)| Argument {
            ordinary: ordinary(&name, names.get(i).unwrap_or(&""), &sql_type),
            hostile: [&["NULL"], extremes(&sql_type)].concat(),
            sql_type,
        };
        let arguments = types.into_iter().enumerate().map(argument).collect();
        Routine { name, is_procedure: row.get(1), is_rust: row.get(2), arguments }
    };
    conn.client.query(catalog, &[]).unwrap().iter().map(routine).collect()
}

impl Routine {
    fn is_public(&self) -> bool {
        !self.name.starts_with('_')
    }

    fn call(&self, mut value: impl FnMut(usize, &Argument) -> &'static str) -> String {
        let cast = |(i, argument)| format!("({})::{}", value(i, argument), argument.sql_type);
        let arguments: Vec<_> = self.arguments.iter().enumerate().map(cast).collect();
        let call = format!("{}({})", self.name, arguments.join(", "));
        if self.is_procedure {
            format!("CALL {call}")
        } else {
            format!("SELECT length({call}::text)")
        }
    }

    /// Each hostile value among ordinary ones, and for a public routine some mixtures too.
    fn hostile_calls(&self) -> Vec<String> {
        let mut calls = Vec::new();
        for (position, argument) in self.arguments.iter().enumerate() {
            for &value in &argument.hostile {
                calls
                    .push(self.call(|i, other| if i == position { value } else { other.ordinary }));
            }
        }
        let mut rng = fastrand::Rng::with_seed(1);
        let mixtures = match (self.is_public(), self.is_rust) {
            (false, _) => 0,
            (true, false) => 20,
            (true, true) => 100,
        };
        calls.extend((0..mixtures).map(|_| self.call(|_, a| rng.choice(&a.hostile).unwrap())));
        // What a user types reaches these through a public routine, which gets the 10 MB.
        calls.retain(|call| self.is_public() || self.is_rust || !call.contains("ten_mb"));
        calls.sort();
        calls.dedup();
        calls
    }

    /// Internal routines are written for the extension's own calls, so they may fail in plain ways.
    fn fault_of(&self, error: &DbError) -> Option<&'static str> {
        let sql_state = error.code().code();
        // PostgreSQL's own error, which names the bytes of a SQL_ASCII text that are no UTF-8.
        let names_bad_bytes = sql_state == "22021";
        if sql_state.starts_with("XX") || sql_state.starts_with("08") {
            Some("an internal error")
        } else if sql_state == "57014" {
            Some("a hang")
        } else if !self.is_public() || names_bad_bytes {
            None
        } else if error.hint().is_none() {
            Some("no hint")
        } else {
            (error.to_string().len() > 2000).then_some("too long a message")
        }
    }
}

/// Makes the calls that hold the text `only`.
fn feed_every_routine(encoding: &str, only: &str) {
    // Errors stay out of the log, as some quote all 10 MB. A crash would still be there.
    let server = Config::default().empty().set("log_min_messages", "log").start();
    let mut admin = server.connect();
    admin.run("CREATE ROLE app LOGIN");
    admin.run(&format!("CREATE DATABASE shop OWNER app ENCODING {encoding} TEMPLATE template0"));
    server.connect_with("dbname=shop").run(
        "CREATE EXTENSION snowflake_id;
         CREATE FUNCTION ten_mb(text) RETURNS text RETURN repeat(repeat($1, 1000), 10000);
         GRANT EXECUTE ON ALL ROUTINES IN SCHEMA public TO app",
    );
    let mut conn = server.connect_with("dbname=shop user=app");
    conn.run("SET statement_timeout = '30s'; SET client_min_messages = error; SET jit = off");
    conn.run(TABLES);
    conn.next_id();

    let routines = routines(&mut conn);
    let (mut faults, mut refusals) = (Vec::new(), HashSet::new());
    for routine in &routines {
        let ordinary_call = routine.call(|_, argument| argument.ordinary);
        if routine.is_public() {
            // These refuse every role but a superuser.
            if !routine.name.starts_with("snowflake_accept_") {
                conn.run(&ordinary_call);
            }
            for Argument { sql_type, hostile, .. } in &routine.arguments {
                assert!(hostile.len() > 1, "add extremes of {sql_type}, for {}", routine.name);
            }
        }
        let mut changed = routine.is_procedure;
        let calls = routine.hostile_calls().into_iter().chain([ordinary_call]);
        for call in calls.filter(|call| call.contains(only)) {
            if std::mem::take(&mut changed) {
                conn.run(TABLES);
            }
            let Err(error) = conn.client.batch_execute(&call) else {
                changed = routine.is_procedure;
                continue;
            };
            let error = error.as_db_error().unwrap_or_else(|| panic!("{call} crashed: {error}"));
            refusals.insert(error.code().code().to_owned());
            if let Some(fault) = routine.fault_of(error) {
                faults.push(format!("{call}\n    {fault}: {:.300}", error.to_string()));
            }
        }
        if changed {
            conn.run(TABLES);
        }
        // The database's owner may stop its calls this way, until a superuser discards the value.
        if routine.name.ends_with("raise_reservation") {
            server.connect_with("dbname=shop").run("SELECT snowflake_accept_clock(rewind => true)");
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for sql_state in ["22023", if encoding == "SQL_ASCII" { "22021" } else { "22P02" }] {
        assert!(refusals.contains(sql_state), "no value reached an error {sql_state}");
    }
}

#[test]
fn every_routine_answers_or_refuses_clearly_in_utf8() {
    feed_every_routine("UTF8", "");
}

#[test]
fn every_routine_answers_or_refuses_clearly_in_latin1() {
    feed_every_routine("LATIN1", "chr(255)");
}

#[test]
fn every_routine_answers_or_refuses_clearly_in_sql_ascii() {
    feed_every_routine("SQL_ASCII", "chr(255)");
}
