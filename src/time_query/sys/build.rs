//! Builds expression trees in the planner's memory.

use pgrx::pg_sys::{self, InvalidOid, MinMaxOp, NodeTag};
use pgrx::{IntoDatum, PgBox};

use super::expr::{Comparison, Expr, Purpose, Type};
use super::shape::Shape;
use crate::sys::timestamp::Timestamptz;

impl Expr<'_> {
    pub fn and(terms: &[Self]) -> Self {
        // SAFETY: the list holds expressions, and the new node is in the planner's memory.
        unsafe { Self::new(pg_sys::make_ands_explicit(Self::list(terms))) }
    }

    pub fn or(terms: &[Self]) -> Self {
        // SAFETY: the list holds expressions, and the new node is in the planner's memory.
        unsafe { Self::new(pg_sys::make_orclause(Self::list(terms))) }
    }

    pub fn boolean(value: bool) -> Self {
        Self::constant(pg_sys::BOOLOID, value)
    }

    pub fn bigint(value: i64) -> Self {
        Self::constant(pg_sys::INT8OID, value)
    }

    pub fn timestamptz(value: Timestamptz) -> Self {
        Self::constant(pg_sys::TIMESTAMPTZOID, value.0)
    }

    /// `days` counts from the start of the year 2000.
    pub fn date(days: i32) -> Self {
        Self::constant(pg_sys::DATEOID, days)
    }

    /// `value` must be ASCII, which is the same in every encoding.
    pub fn text(value: &'static str) -> Self {
        Self::constant(pg_sys::TEXTOID, value)
    }

    pub(super) fn constant(kind: pg_sys::Oid, value: impl IntoDatum) -> Self {
        let value = value.into_datum().expect("no caller passes an option");
        let (mut length, mut by_value) = (0, false);
        // SAFETY: each caller passes a value whose datum has the representation of the type `kind`.
        unsafe {
            pg_sys::get_typlenbyval(kind, &mut length, &mut by_value);
            let collation = pg_sys::get_typcollation(kind);
            Self::new(pg_sys::makeConst(kind, -1, collation, length.into(), value, false, by_value))
        }
    }

    /// A comparison of two bigints, tagged with `purpose` so that [`Expr::shape`] gives `Shape::CompareKey`.
    pub fn compare_key(self, comparison: Comparison, bound: Self, purpose: Purpose) -> Self {
        let node = self.bigint_operation(comparison, bound);
        // SAFETY: the node is new, so nothing else points to it.
        unsafe {
            (*node).location = purpose.to_position();
            Self::new(node)
        }
    }

    /// The same condition, with [`Purpose::is_beside_original`] set in each of our comparisons.
    pub fn beside_original(self) -> Self {
        let each =
            |parts: Vec<Self>| parts.into_iter().map(Self::beside_original).collect::<Vec<_>>();
        match self.shape() {
            Shape::And(terms) => Self::and(&each(terms)),
            Shape::Or(arms) => Self::or(&each(arms)),
            // SAFETY: a `CompareKey` is always an `OpExpr`, and only the new copy is changed.
            Shape::CompareKey(_, purpose) => unsafe {
                let mut copy = PgBox::<pg_sys::OpExpr>::alloc_node(NodeTag::T_OpExpr);
                *copy = *self.0.cast();
                copy.location = Purpose { is_beside_original: true, ..purpose }.to_position();
                Self::new(copy.into_pg())
            },
            _ => self,
        }
    }

    pub fn null_if(self, value: i64) -> Self {
        let node = self.bigint_operation(Comparison::Equal, Self::bigint(value));
        // SAFETY: the node is new, and a `NullIfExpr` is the `OpExpr` of `=` with another tag and type.
        unsafe {
            ((*node).xpr.type_, (*node).opresulttype) = (NodeTag::T_NullIfExpr, pg_sys::INT8OID);
            Self::new(node)
        }
    }

    /// `GREATEST` of two bigints, which passes over a null.
    pub fn greatest(self, other: Self) -> Self {
        self.extreme(MinMaxOp::IS_GREATEST, other)
    }

    /// `LEAST` of two bigints, which passes over a null.
    pub fn least(self, other: Self) -> Self {
        self.extreme(MinMaxOp::IS_LEAST, other)
    }

    fn extreme(self, which: MinMaxOp::Type, other: Self) -> Self {
        assert!(self.result_type() == Type::BIGINT && other.result_type() == Type::BIGINT);
        // SAFETY: the node starts as zeros, which is right for its collations.
        unsafe {
            let mut node = PgBox::<pg_sys::MinMaxExpr>::alloc_node(NodeTag::T_MinMaxExpr);
            (node.minmaxtype, node.op, node.location) = (pg_sys::INT8OID, which, -1);
            node.args = Self::list(&[self, other]);
            Self::new(node.into_pg())
        }
    }

    fn bigint_operation(self, comparison: Comparison, right: Self) -> *mut pg_sys::OpExpr {
        assert!(self.result_type() == Type::BIGINT && right.result_type() == Type::BIGINT);
        let (family, bigint) = (pg_sys::INTEGER_BTREE_FAM_OID, pg_sys::INT8OID);
        let (left, right, none) = (self.0.cast(), right.0.cast(), InvalidOid);
        // SAFETY: the operands have the operator's types.
        unsafe {
            let operator = pg_sys::get_opfamily_member(family, bigint, bigint, comparison as i16);
            let node =
                pg_sys::make_opclause(operator, pg_sys::BOOLOID, false, left, right, none, none);
            pg_sys::set_opfuncid(node.cast());
            node.cast()
        }
    }
}
