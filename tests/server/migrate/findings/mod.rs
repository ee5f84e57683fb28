//! Plans name what would fail or go wrong, and keep quiet about what would not.
//!
//! Each `.sql` file here starts with some tables. Then come cases, each under a comment that has the
//! kind and some words of the one line that a plan must give for it, or else says `quiet`.

mod guesses;
mod hazards;
mod quiet;
mod rehearsal;

use harness::Conn;

use super::start;

/// A plan's findings, less those that any table gets.
fn findings(conn: &mut Conn, plan: &str) -> String {
    conn.text(&format!(
        "SELECT note FROM {plan} WHERE sql IS NULL AND note !~ 'carry no time|Prepared|From the swap'"
    ))
}

fn check_cases(file: &str, plans: &[&str]) {
    let (_server, mut owner) = start();
    let mut parts = file.split("\n-- ");
    owner.run(parts.next().unwrap());
    for case in parts {
        let (expected, sql) = case.split_once('\n').unwrap();
        owner.run(&format!("BEGIN; {sql}"));
        for plan in plans {
            let found = findings(&mut owner, plan);
            let holds = match expected.split_once(": ") {
                Some((kind, words)) => {
                    found.starts_with(kind) && found.contains(words) && found.lines().count() == 1
                }
                None => expected == "quiet" && found.is_empty(),
            };
            assert!(holds, "{plan}\n{case}\nfound: {found}");
        }
        owner.run("ROLLBACK");
    }
}

#[test]
fn each_case_of_integers_gets_its_one_line() {
    let plans = ["snowflake_adopt_plan('public.albums')", "snowflake_online_plan('public.albums')"];
    check_cases(include_str!("integers.sql"), &plans);
}

#[test]
fn each_case_of_uuids_gets_its_one_line() {
    let plans = ["snowflake_online_plan('albums', time_column => 'made')"];
    check_cases(include_str!("uuids.sql"), &plans);
}

#[test]
fn each_case_of_rekeying_gets_its_one_line() {
    let plans = [
        "snowflake_rekey_plan('albums', 'made')",
        "snowflake_migration_plan('{albums}', time_column => 'made', rekey => true)",
    ];
    check_cases(include_str!("rekeyed.sql"), &plans);
}
