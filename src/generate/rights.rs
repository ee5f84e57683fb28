//! The calls that only a superuser may make.

use engine::base::diagnostic::{Diagnostic, SqlState};

use crate::sys::role;

/// `EXECUTE` privilege is not enough, because `GRANT ALL ON ALL FUNCTIONS` gives it to applications.
pub fn require_superuser(function: &'static str) -> Result<(), NotSuperuser> {
    role::is_superuser().then_some(()).ok_or(NotSuperuser(function))
}

#[derive(Debug, thiserror::Error)]
#[error("only a superuser can call {0}()")]
pub struct NotSuperuser(&'static str);

impl Diagnostic for NotSuperuser {
    fn sql_state(&self) -> SqlState {
        SqlState::NotAllowed
    }

    fn detail(&self) -> String {
        "It acts on every database of the server, so the right to execute it is not enough.".into()
    }

    fn hint(&self) -> String {
        "Call it as a superuser, or have one wrap it in a SECURITY DEFINER function.".into()
    }
}
