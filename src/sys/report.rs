//! Turns the engine's errors into PostgreSQL's.

use engine::base::diagnostic::{Diagnostic, SqlState};
use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode};

#[cold]
pub fn raise(error: impl Diagnostic) -> ! {
    emit(PgLogLevel::ERROR, &error);
    unreachable!("an ERROR does not return")
}

/// Writes to the server's log only, for events that the client did not cause and cannot mend.
pub fn log(event: &impl Diagnostic) {
    emit(PgLogLevel::LOG_SERVER_ONLY, event);
}

fn emit(level: PgLogLevel, diagnostic: &dyn Diagnostic) {
    let code = match diagnostic.sql_state() {
        SqlState::NotReady => PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        SqlState::BadArgument => PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE,
        SqlState::Exhausted => PgSqlErrorCode::ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
        SqlState::OutOfRange => PgSqlErrorCode::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
        SqlState::BadText => PgSqlErrorCode::ERRCODE_INVALID_TEXT_REPRESENTATION,
        SqlState::BadBinary => PgSqlErrorCode::ERRCODE_INVALID_BINARY_REPRESENTATION,
        SqlState::ReadOnly => PgSqlErrorCode::ERRCODE_READ_ONLY_SQL_TRANSACTION,
        SqlState::LimitPassed => PgSqlErrorCode::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        SqlState::NotAllowed => PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
    };
    ErrorReport::new(code, printable(&diagnostic.to_string()), "snowflake_id")
        .set_detail(printable(&diagnostic.detail()))
        .set_hint(printable(&diagnostic.hint()))
        .report(level);
}

/// Escapes all but printable ASCII. Rust's text is UTF-8, and a message must suit the database's encoding.
pub fn printable(text: &str) -> String {
    let mut ascii = String::with_capacity(text.len());
    for c in text.chars() {
        if c == ' ' || c.is_ascii_graphic() {
            ascii.push(c);
        } else {
            ascii.extend(c.escape_default());
        }
    }
    ascii
}

pub trait OrRaise<T> {
    /// The value, or an SQL error with its SQLSTATE, detail and hint.
    fn or_raise(self) -> T;
}

impl<T, E: Diagnostic> OrRaise<T> for Result<T, E> {
    #[inline(always)]
    fn or_raise(self) -> T {
        self.unwrap_or_else(|error| raise(error))
    }
}
