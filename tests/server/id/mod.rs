//! Layouts, the parts of an ID, and its other forms.

mod decode;
mod forms;
mod layout;
