//! PostgreSQL's planner behind safe types: its hooks, its expression trees and its paths.

mod build;
pub mod calendar;
mod dependents;
mod estimates;
mod expr;
mod filters;
mod function;
mod hooks;
mod list;
mod order;
mod other_scans;
mod relation;
mod shape;
pub mod statement;
mod switch;
pub mod time_range;

pub use expr::{Comparison, Expr, Purpose, Type};
pub use function::{Entry, Function};
pub use hooks::{Visitor, install_hooks, mark_query};
pub use relation::Relation;
pub use shape::Shape;
pub use switch::define_switch;
