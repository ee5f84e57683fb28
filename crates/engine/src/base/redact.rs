//! Keeps the stores' URLs, which hold passwords, out of PostgreSQL's own log lines.
//!
//! Every report passes through here, even one of a lack of memory. So nothing is allocated until a
//! secret has been found. Texts are bytes, in whatever encoding the database has.

const SECRET_SETTINGS: [&str; 2] = ["snowflake_id.lease_url", "snowflake_id.counter_url"];
/// What the postmaster logs for each setting at a reload, before translation.
const CHANGED: &[u8] = b"parameter \"%s\" changed to \"%s\"";

/// The message to log in place of one that gives a secret setting's new value.
pub fn change(format: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let is_named = |name: &str| {
        message.windows(name.len()).any(|part| part.eq_ignore_ascii_case(name.as_bytes()))
    };
    let setting = SECRET_SETTINGS.into_iter().find(|name| format == CHANGED && is_named(name))?;
    Some(format!("parameter \"{setting}\" changed").into())
}

/// The secret setting, if `statement` starts with an `ALTER SYSTEM SET` of one. Only the start
/// counts: no other statement can run along with that, so nobody can hide one from the log.
pub fn set_by(statement: &[u8]) -> Option<&'static str> {
    SECRET_SETTINGS.into_iter().find(|setting| {
        let mut typed = statement.iter().filter(|&&c| !c.is_ascii_whitespace() && c != b'"');
        let mut wanted = "altersystemset".bytes().chain(setting.bytes());
        wanted.all(|c| typed.next().is_some_and(|typed| typed.eq_ignore_ascii_case(&c)))
    })
}

/// The message to give in place of a syntax error in such a statement, which quotes a part of it.
pub fn syntax_error(setting: &str) -> Vec<u8> {
    format!("syntax error in ALTER SYSTEM SET {setting} = <hidden>").into()
}

/// The message to log in place of one that ends in such a statement, as `log_statement`'s do.
pub fn quoted_statement(message: &[u8], statement: &[u8], setting: &str) -> Option<Vec<u8>> {
    let before = message.strip_suffix(statement)?;
    Some([before, format!("ALTER SYSTEM SET {setting} = <hidden>").as_bytes()].concat())
}
