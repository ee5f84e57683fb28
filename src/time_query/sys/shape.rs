//! Reads the planner's expression trees.

use pgrx::pg_sys::{self, BoolExprType, NodeTag, NullTestType};

use super::expr::{Comparison, Expr, Purpose};
use super::function::Function;
use super::list;

/// The top node of an expression. Any node that time queries do not look into is `Other`.
pub enum Shape<'p> {
    And(Vec<Expr<'p>>),
    Or(Vec<Expr<'p>>),
    /// A built-in comparison among `timestamptz`, `timestamp` and `date`.
    CompareTimes(Expr<'p>, Comparison, Expr<'p>),
    /// A comparison of two rows whose first fields are times.
    CompareRows {
        left: Vec<Expr<'p>>,
        comparison: Comparison,
        right: Vec<Expr<'p>>,
        /// Whether the rows have exactly two fields, and the second ones are compared as integers.
        ends_in_integer: bool,
    },
    /// A comparison that [`Expr::compare_key`] made, with its left side.
    CompareKey(Expr<'p>, Purpose),
    /// `@>` or `<@`, for any range type.
    Contains {
        range: Expr<'p>,
        element: Expr<'p>,
    },
    IsNotNull(Expr<'p>),
    Call(Function, Vec<Expr<'p>>),
    /// Fields and columns are numbered from 1.
    Field {
        row: Expr<'p>,
        number: usize,
    },
    Column {
        number: usize,
    },
    Bigint(i64),
    Other,
}

impl<'p> Expr<'p> {
    /// Looks through a domain to its base type.
    pub fn shape(self) -> Shape<'p> {
        // SAFETY: each cast follows the node's tag, and a node's children live as long as it does.
        unsafe {
            // Check the stack here, for all callers: every recursion over a tree calls this function.
            pg_sys::check_stack_depth();
            match (*self.0).type_ {
                NodeTag::T_BoolExpr => {
                    let node = &*self.0.cast::<pg_sys::BoolExpr>();
                    match node.boolop {
                        BoolExprType::AND_EXPR => Shape::And(Self::each(node.args)),
                        BoolExprType::OR_EXPR => Shape::Or(Self::each(node.args)),
                        _ => Shape::Other,
                    }
                }
                NodeTag::T_OpExpr => {
                    let node = &*self.0.cast::<pg_sys::OpExpr>();
                    operation(node, &Self::each(node.args))
                }
                NodeTag::T_RowCompareExpr => {
                    let node = &*self.0.cast::<pg_sys::RowCompareExpr>();
                    let operators = list::oids(node.opnos);
                    let ends_in_integer = matches!(operators[..], [_, second]
                        if pg_sys::op_in_opfamily(second, pg_sys::INTEGER_BTREE_FAM_OID));
                    let (left, right) = (Self::each(node.largs), Self::each(node.rargs));
                    time_comparison(operators[0]).map_or(Shape::Other, |comparison| {
                        Shape::CompareRows { left, comparison, right, ends_in_integer }
                    })
                }
                NodeTag::T_NullTest => match &*self.0.cast::<pg_sys::NullTest>() {
                    node if node.nulltesttype == NullTestType::IS_NOT_NULL => {
                        Shape::IsNotNull(Self::new(node.arg))
                    }
                    _ => Shape::Other,
                },
                NodeTag::T_FuncExpr => {
                    let node = &*self.0.cast::<pg_sys::FuncExpr>();
                    Shape::Call(Function(node.funcid), Self::each(node.args))
                }
                NodeTag::T_FieldSelect => {
                    let node = &*self.0.cast::<pg_sys::FieldSelect>();
                    Shape::Field { row: Self::new(node.arg), number: node.fieldnum as usize }
                }
                NodeTag::T_RelabelType => {
                    Self::new((*self.0.cast::<pg_sys::RelabelType>()).arg).shape()
                }
                NodeTag::T_Var => match (*self.0.cast::<pg_sys::Var>()).varattno {
                    number @ 1.. => Shape::Column { number: number as usize },
                    _ => Shape::Other,
                },
                NodeTag::T_Const => match &*self.0.cast::<pg_sys::Const>() {
                    node if node.consttype == pg_sys::INT8OID && !node.constisnull => {
                        Shape::Bigint(node.constvalue.value() as i64)
                    }
                    _ => Shape::Other,
                },
                _ => Shape::Other,
            }
        }
    }

    /// The conditions that are joined by `AND` and `OR` to make this one.
    pub fn simple_conditions(self) -> Vec<Self> {
        match self.shape() {
            Shape::And(parts) | Shape::Or(parts) => {
                parts.into_iter().flat_map(Self::simple_conditions).collect()
            }
            _ => vec![self],
        }
    }

    /// The key and the purpose of each of those conditions that [`Expr::compare_key`] made.
    pub fn key_comparisons(self) -> impl Iterator<Item = (Self, Purpose)> {
        self.simple_conditions().into_iter().filter_map(|condition| match condition.shape() {
            Shape::CompareKey(key, purpose) => Some((key, purpose)),
            _ => None,
        })
    }
}

fn operation<'p>(node: &pg_sys::OpExpr, operands: &[Expr<'p>]) -> Shape<'p> {
    let &[left, right] = operands else { return Shape::Other };
    if let Some(purpose) = Purpose::from_position(node.location) {
        return Shape::CompareKey(left, purpose);
    }
    match node.opno.to_u32() {
        pg_sys::OID_RANGE_CONTAINS_ELEM_OP => Shape::Contains { range: left, element: right },
        pg_sys::OID_RANGE_ELEM_CONTAINED_OP => Shape::Contains { range: right, element: left },
        _ => time_comparison(node.opno)
            .map_or(Shape::Other, |comparison| Shape::CompareTimes(left, comparison, right)),
    }
}

fn time_comparison(operator: pg_sys::Oid) -> Option<Comparison> {
    // SAFETY: a plain catalog look-up.
    let strategy = unsafe { pg_sys::get_op_opfamily_strategy(operator, time_family()) };
    Comparison::ALL.into_iter().find(|&known| known as i32 == strategy)
}

/// The B-tree operator family of `timestamptz`, `timestamp` and `date`.
pub(super) fn time_family() -> pg_sys::Oid {
    let wanted = pg_sys::TYPECACHE_BTREE_OPFAMILY as i32;
    // SAFETY: the type cache never frees an entry.
    unsafe { (*pg_sys::lookup_type_cache(pg_sys::TIMESTAMPTZOID, wanted)).btree_opf }
}
