//! No role gains anything through the extension, and no input harms the server.

mod captures;
mod grants;
mod hostile_input;
mod trusted;
