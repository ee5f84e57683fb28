//! The SQL functions that only compute: layouts, the parts of an ID, and its other forms.

pub mod decode;
pub mod forms;
mod layout;
