//! What an ID is: its layout, its fields, and its other forms. Nothing here generates one.

pub mod forms;
pub mod layout;
#[cfg(test)]
mod tests;
mod value;

pub use value::{Id, IdError, IdFields};
