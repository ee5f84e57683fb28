//! A handle on one of the planner's expression trees.

use std::marker::PhantomData;

use pgrx::pg_sys;

use super::list;

/// An expression in the memory of the planner's run `'p`. It is never changed in place.
#[derive(Clone, Copy)]
pub struct Expr<'p>(pub(super) *mut pg_sys::Node, PhantomData<&'p pg_sys::Node>);

/// The values are the numbers of a B-tree's strategies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Less = 1,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

impl Comparison {
    pub(super) const ALL: [Self; 5] =
        [Self::Less, Self::AtMost, Self::Equal, Self::AtLeast, Self::Greater];

    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Self {
        Self::ALL[Self::ALL.len() - self as usize]
    }

    pub fn admits_equal(self) -> bool {
        !matches!(self, Self::Less | Self::Greater)
    }
}

/// Why we added a comparison of the key to the query, for the later stages of planning to read.
///
/// It is encoded in the node's `location`, the position in the query's text. PostgreSQL copies that field
/// with the node, ignores it when it compares nodes, and takes any negative value as unknown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Purpose {
    /// The comparison closes an open end of a range, only to keep out numbers that are no IDs, such as -1.
    pub is_outer_bound: bool,
    /// The comparison serves index searches and pruning. Another condition implies it, so rows need no test.
    pub is_for_search_only: bool,
    /// The condition on the time that the comparison was made from is still in the query.
    pub is_beside_original: bool,
}

impl Purpose {
    const FIRST_POSITION: i32 = -1000;

    pub(super) fn to_position(self) -> i32 {
        Self::FIRST_POSITION
            + i32::from(self.is_outer_bound)
            + 2 * i32::from(self.is_for_search_only)
            + 4 * i32::from(self.is_beside_original)
    }

    pub(super) fn from_position(position: i32) -> Option<Self> {
        let bits =
            position.checked_sub(Self::FIRST_POSITION).filter(|bits| (0..8).contains(bits))?;
        Some(Self {
            is_outer_bound: bits & 1 != 0,
            is_for_search_only: bits & 2 != 0,
            is_beside_original: bits & 4 != 0,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(pub(super) pg_sys::Oid);

impl Type {
    pub const SMALLINT: Self = Self(pg_sys::INT2OID);
    pub const INTEGER: Self = Self(pg_sys::INT4OID);
    pub const BIGINT: Self = Self(pg_sys::INT8OID);
    pub const DATE: Self = Self(pg_sys::DATEOID);
    pub const TIMESTAMP: Self = Self(pg_sys::TIMESTAMPOID);
    pub const TIMESTAMPTZ: Self = Self(pg_sys::TIMESTAMPTZOID);
    pub const TSTZRANGE: Self = Self(pg_sys::TSTZRANGEOID);
}

impl<'p> Expr<'p> {
    /// # Safety
    /// `node` must be an expression that lives for `'p`.
    pub(super) unsafe fn new<T>(node: *mut T) -> Self {
        Self(node.cast(), PhantomData)
    }

    /// # Safety
    /// `nodes` must be a list of expressions that live for `'p`.
    pub(super) unsafe fn each(nodes: *mut pg_sys::List) -> Vec<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            list::pointers::<pg_sys::Node>(nodes).into_iter().map(|node| Self::new(node)).collect()
        }
    }

    pub(super) fn list(exprs: &[Self]) -> *mut pg_sys::List {
        list::of(exprs.iter().map(|expr| expr.0))
    }

    /// A domain counts as its base type.
    pub fn result_type(self) -> Type {
        // SAFETY: `self` is an expression, and the rest is a plain catalog look-up.
        Type(unsafe { pg_sys::getBaseType(pg_sys::exprType(self.0)) })
    }

    pub fn reads_columns(self) -> bool {
        // SAFETY: `self` is an expression.
        unsafe { pg_sys::contain_var_clause(self.0) }
    }

    /// Whether the expression can safely be evaluated more or less often than written, or in two places.
    pub fn is_repeatable(self) -> bool {
        // SAFETY: `self` is an expression.
        unsafe { !pg_sys::contain_volatile_functions(self.0) && !pg_sys::contain_subplans(self.0) }
    }

    /// Whether the expression has one value for all rows in one run of a query. Reading no column is not
    /// enough: an aggregate such as `count(*)`, a window function or a set-returning function can vary too.
    pub fn is_same_for_all_rows(self) -> bool {
        // SAFETY: `self` is an expression, in which the planner has replaced the subqueries.
        self.is_repeatable()
            && !self.reads_columns()
            && unsafe {
                !pg_sys::contain_agg_clause(self.0)
                    && !pg_sys::contain_window_function(self.0)
                    && !pg_sys::expression_returns_set(self.0)
            }
    }
}

impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: both are nodes.
        unsafe { pg_sys::equal(self.0.cast(), other.0.cast()) }
    }
}
