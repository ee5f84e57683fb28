//! How the bits of an ID are shared out, and what its time field counts. `bits` has the type itself.

mod binary;
mod bits;
mod epoch;
mod error;
mod field;
mod presets;
#[cfg(test)]
pub mod tests;
mod text;

pub use binary::PackedLayout;
pub use bits::Layout;
pub use error::LayoutError;
pub use field::Field;
