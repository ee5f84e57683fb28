//! A connection whose methods panic with the server's own words.

use postgres::error::DbError;
use postgres::types::FromSqlOwned;
use postgres::{Client, SimpleQueryMessage};

pub struct Conn {
    pub client: Client,
}

#[track_caller]
fn succeed<T>(sql: &str, result: Result<T, postgres::Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{sql}\nfailed: {error:#?}"),
    }
}

impl Conn {
    /// Runs one or more statements.
    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        succeed(sql, self.client.batch_execute(sql));
    }

    /// The first column of the only row.
    #[track_caller]
    pub fn one<T: FromSqlOwned>(&mut self, sql: &str) -> T {
        succeed(sql, self.client.query_one(sql, &[])).get(0)
    }

    /// The first column of every row.
    #[track_caller]
    pub fn column<T: FromSqlOwned>(&mut self, sql: &str) -> Vec<T> {
        succeed(sql, self.client.query(sql, &[])).iter().map(|row| row.get(0)).collect()
    }

    /// The rows of one or more statements as `psql -At` prints them.
    #[track_caller]
    pub fn text(&mut self, sql: &str) -> String {
        let mut lines = Vec::new();
        for message in succeed(sql, self.client.simple_query(sql)) {
            if let SimpleQueryMessage::Row(row) = message {
                let cells: Vec<_> = (0..row.len()).map(|i| row.get(i).unwrap_or("")).collect();
                lines.push(cells.join("|"));
            }
        }
        lines.join("\n")
    }

    /// The statements of a plan. `rows` follows FROM: `snowflake_online_plan('t') WHERE step < 9`.
    #[track_caller]
    pub fn statements_of(&mut self, rows: &str) -> Vec<String> {
        let statements: Vec<Option<String>> = self.column(&format!("SELECT sql FROM {rows}"));
        statements.into_iter().flatten().collect()
    }

    /// Runs the statements of a plan one by one, as psql's `\gexec` does.
    #[track_caller]
    pub fn run_plan(&mut self, rows: &str) {
        for statement in self.statements_of(rows) {
            self.run(&statement);
        }
    }

    /// The error of statements that must fail.
    #[track_caller]
    pub fn fails(&mut self, sql: &str) -> DbError {
        let Err(error) = self.client.batch_execute(sql) else { panic!("{sql}\ndid not fail") };
        error
            .as_db_error()
            .unwrap_or_else(|| panic!("{sql}\nbroke the connection: {error:?}"))
            .clone()
    }

    /// Asserts one of the extension's own errors: the SQLSTATE, a detail, a hint, and `words`
    /// somewhere among the three texts.
    #[track_caller]
    pub fn refuses(&mut self, sql: &str, sql_state: &str, words: &str) -> DbError {
        let error = self.fails(sql);
        assert_eq!(error.code().code(), sql_state, "{sql}\n{error}");
        assert!(error.detail().is_some() && error.hint().is_some(), "{sql}\n{error}");
        assert!(error.to_string().contains(words), "{sql}\n{error}\nlacks: {words}");
        error
    }

    #[track_caller]
    pub fn next_id(&mut self) -> i64 {
        self.one("SELECT snowflake_nextval()")
    }

    pub fn pid(&mut self) -> i32 {
        self.one("SELECT pg_backend_pid()")
    }

    pub fn major_version(&mut self) -> i32 {
        self.one("SELECT current_setting('server_version_num')::int / 10000")
    }
}
