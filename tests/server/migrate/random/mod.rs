//! On a random schema, each way to change keys either refuses with nothing changed, or keeps every
//! row and every join. `SNOWFLAKE_SEEDS=500` tries more schemas, and `SNOWFLAKE_SEEDS=7..8` one.

mod schema;

use std::collections::BTreeSet;
use std::ops::Range;

use harness::{Conn, Server};

use self::schema::{KeyType, Schema};
use super::{accept_hazards, assert_same_dump, dump, start};

/// Five actions, six shapes of tables and references, and three homes of an expression.
const FEATURES: usize = 14;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(given) = std::env::var("SNOWFLAKE_SEEDS") else { return 0..usual };
    let (first, end) = given.split_once("..").unwrap_or(("0", &given));
    let number = |text: &str| text.trim().parse().expect("SNOWFLAKE_SEEDS is N or FIRST..END");
    number(first)..number(end)
}

/// Shows the schema if a check of it panics.
struct Evidence<'a>(u64, &'a Schema);

impl Drop for Evidence<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the schema of seed {} ---\n{}", self.0, self.1.script);
        }
    }
}

/// One way to change the keys of `t0`.
struct Change {
    plan: &'static str,
    /// Without one, the plan's statements are run.
    call: Option<&'static str>,
    /// True once the change is made.
    outcome: &'static str,
}

const ADOPT: Change = Change {
    plan: "snowflake_adopt_plan('t0', 'id')",
    call: Some("CALL snowflake_adopt('t0', 'id')"),
    outcome: "SELECT bool_and(pg_typeof(id) = 'bigint'::regtype) FROM t0",
};
const REKEY: Change = Change {
    plan: "snowflake_rekey_plan('t0', 'at', 'twitter', column_name => 'id')",
    call: Some("CALL snowflake_rekey('t0', 'at', 'twitter', column_name => 'id')"),
    outcome: "SELECT bool_and(snowflake_time(id) = at) FROM t0",
};

const ONLINE: Change = Change { plan: "snowflake_online_plan('t0', 'id')", call: None, ..ADOPT };
const ONLINE_UUID: Change =
    Change { plan: "snowflake_online_plan('t0', 'id', time_column => 'at')", call: None, ..REKEY };
const ONLINE_REKEY: Change = Change {
    plan: "snowflake_migration_plan('{t0}', time_column => 'at', rekey => true)",
    call: None,
    ..REKEY
};

impl Change {
    /// Makes the change and checks it. The answer is false if it was refused.
    fn holds_on(&self, schema: &Schema, conn: &mut Conn) -> bool {
        let (contents, rows) = (schema.contents(conn), schema.rows(conn));
        let (joined, definitions) = (schema.joined(conn, false), Schema::definitions(conn));
        accept_hazards(conn, self.plan);
        let blockers =
            conn.text(&format!("SELECT note FROM {} WHERE note ^@ 'blocker'", self.plan));
        let statements = match self.call {
            Some(call) => vec![call.to_owned()],
            None => conn.column(&format!("SELECT sql FROM {} WHERE sql IS NOT NULL", self.plan)),
        };
        let result = statements.iter().try_for_each(|sql| conn.client.batch_execute(sql));

        if result.is_err() || statements.is_empty() {
            // A row that moves may break a constraint of its new partition, which PostgreSQL names.
            let error = result.as_ref().err().and_then(|error| error.as_db_error());
            let is_named = self.call.is_some() && error.is_some_and(|e| e.constraint().is_some());
            assert!(!blockers.is_empty() || is_named, "{} foresaw no {result:?}", self.plan);
            assert_eq!(schema.contents(conn), contents);
            assert_eq!(Schema::definitions(conn), definitions);
            return false;
        }
        assert_eq!(blockers, "");
        schema.exercise(conn);
        assert!(conn.one::<bool>(self.outcome));
        assert_eq!(schema.rows(conn), rows);
        let (still_joined, still_defined) = (schema.joined(conn, true), Schema::definitions(conn));
        let lost: Vec<_> = joined
            .difference(&still_joined)
            .chain(definitions.difference(&still_defined))
            .collect();
        assert!(lost.is_empty(), "{} lost {lost:#?}", self.plan);
        true
    }
}

/// Compares the schema's dump with that of its twin after `snowflake_adopt`.
fn assert_like_adopted(server: &Server, seed: u64) {
    let mut twin =
        server.connect_with("user=owner dbname=twin options=-csearch_path=random,public");
    Schema::create(&mut twin, seed, KeyType::Integer);
    twin.run(ADOPT.call.unwrap());
    let [found, expected] =
        ["postgres", "twin"].map(|name| dump(server, &["--schema-only", "--schema=random", name]));
    assert_same_dump(&found, &expected);
}

/// Makes the changes one after another, for as long as they succeed, on each random schema.
fn check(key_type: KeyType, changes: &[Change], usual_seeds: u64) {
    let (server, mut owner) = start();
    server.create_database("twin").run("GRANT CREATE ON DATABASE twin TO owner");
    owner.run("SET search_path = random, public");
    let (mut kept, mut refused, mut features) = (0, 0, BTreeSet::<&str>::new());
    for seed in seeds(usual_seeds) {
        let schema = Schema::create(&mut owner, seed, key_type);
        let _evidence = Evidence(seed, &schema);
        if changes.iter().all(|change| change.holds_on(&schema, &mut owner)) {
            if changes[0].plan == ONLINE.plan {
                assert_like_adopted(&server, seed);
            }
            kept += 1;
            features.extend(&schema.features);
        } else {
            refused += 1;
        }
    }
    println!("{key_type:?}: {kept} schemas kept and {refused} refused, with {features:?}");
    if kept + refused >= usual_seeds {
        assert!(2 * kept >= refused, "too few changes were made to show anything");
    }
    if kept + refused >= 20 {
        assert!(refused > 0 && features.len() == FEATURES);
    }
}

#[test]
fn rekeying_keeps_every_row_and_join_or_changes_nothing() {
    check(KeyType::Bigint, &[REKEY], 20);
}

#[test]
fn adopting_and_then_rekeying_keep_every_row_and_join_or_change_nothing() {
    check(KeyType::Integer, &[ADOPT, REKEY], 18);
}

#[test]
fn an_online_migration_of_integers_keeps_every_row_and_join_or_changes_nothing() {
    check(KeyType::Integer, &[ONLINE], 24);
}

#[test]
fn an_online_migration_of_uuids_keeps_every_row_and_join_or_changes_nothing() {
    check(KeyType::Uuid, &[ONLINE_UUID], 24);
}

#[test]
fn an_online_rekeying_keeps_every_row_and_join_or_changes_nothing() {
    check(KeyType::Integer, &[ONLINE_REKEY], 8);
}
