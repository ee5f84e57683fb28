//! What every error tells a user: a SQLSTATE, a message, the numbers, and what to do.

/// The SQLSTATEs that the extension raises. Class 08 is avoided, because it makes pools drop the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlState {
    /// 55000
    NotReady,
    /// 22023
    BadArgument,
    /// 2200H
    Exhausted,
    /// 22003
    OutOfRange,
    /// 22P02
    BadText,
    /// 22P03
    BadBinary,
    /// 25006
    ReadOnly,
    /// 54000
    LimitPassed,
    /// 42501
    NotAllowed,
}

/// An error fit to show. Its `Display` is the message: lower case, with no full stop.
pub trait Diagnostic: std::error::Error {
    fn sql_state(&self) -> SqlState;
    /// The error's DETAIL: whole sentences with the facts.
    fn detail(&self) -> String;
    /// The error's HINT: whole sentences that say what to do.
    fn hint(&self) -> String;
}

/// The start of a user's text, short enough to quote in an error.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
