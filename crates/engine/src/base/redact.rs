//! Keeps the stores' URLs, which hold passwords, out of PostgreSQL's own log lines. Every log message passes
//! through here, even "out of memory", so nothing is allocated until a secret has been found. Texts are
//! bytes, in whatever encoding the database has.

const SECRET_SETTINGS: [&str; 2] = ["snowflake_id.lease_url", "snowflake_id.counter_url"];
/// What the postmaster logs for each setting at a reload, before translation.
const CHANGED: &[u8] = b"parameter \"%s\" changed to \"%s\"";

/// If `message` reports the new value of a secret setting, returns a replacement without the value.
pub fn change(format: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let is_named = |name: &str| {
        message.windows(name.len()).any(|part| part.eq_ignore_ascii_case(name.as_bytes()))
    };
    let setting = SECRET_SETTINGS.into_iter().find(|name| format == CHANGED && is_named(name))?;
    Some(format!("parameter \"{setting}\" changed").into())
}

/// The secret setting, if `statement` starts with an `ALTER SYSTEM SET` of one. Only the start is matched,
/// and `ALTER SYSTEM` cannot run together with other statements. So this hides no other SQL from the log.
pub fn set_by(statement: &[u8]) -> Option<&'static str> {
    SECRET_SETTINGS.into_iter().find(|setting| {
        let mut typed = statement.iter().filter(|&&c| !c.is_ascii_whitespace() && c != b'"');
        let mut wanted = "altersystemset".bytes().chain(setting.bytes());
        wanted.all(|c| typed.next().is_some_and(|typed| typed.eq_ignore_ascii_case(&c)))
    })
}

/// Replaces the message of a syntax error in `ALTER SYSTEM SET setting`, which could quote part of the URL.
pub fn syntax_error(setting: &str) -> Vec<u8> {
    format!("syntax error in ALTER SYSTEM SET {setting} = <hidden>").into()
}

/// If `message` ends with `statement`, as the lines of `log_statement` do, returns it with the value hidden.
pub fn quoted_statement(message: &[u8], statement: &[u8], setting: &str) -> Option<Vec<u8>> {
    let before = message.strip_suffix(statement)?;
    Some([before, format!("ALTER SYSTEM SET {setting} = <hidden>").as_bytes()].concat())
}
