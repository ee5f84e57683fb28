//! Where a database stores its reservation, and the SQL functions that look after it. The rules are
//! in `engine::generator::reservation`.

mod dropped;
mod functions;
#[allow(unsafe_code)]
pub(super) mod sys;

pub fn watch_restores() {
    sys::setval::observe(functions::after_setval);
}

pub fn set_memory_aside() {
    sys::pages::MEMBERS.set_aside();
}
