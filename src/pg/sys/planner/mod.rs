//! PostgreSQL's planner behind safe types: its hooks, its expression trees and its paths.

mod build;
mod dependents;
mod estimates;
mod expr;
mod filters;
mod function;
mod hooks;
mod index_order;
mod list;
mod other_scans;
mod partition_order;
mod relation;
mod shape;
mod sort_keys;
pub mod statement;
mod switch;

pub use expr::{Comparison, Expr, Purpose, Type};
pub use function::{Entry, Function};
pub use hooks::{Visitor, install_hooks, mark_query};
pub use relation::Relation;
pub use shape::Shape;
pub use switch::define_switch;
