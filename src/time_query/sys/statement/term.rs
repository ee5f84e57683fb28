//! An expression together with its query, so that its columns can be followed into subqueries.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::is_a;
use pgrx::pg_sys::{self, Node, NodeTag, ParamKind, RTEKind, SubLinkType};

use super::column::TableColumn;
use super::level::Level;
use crate::time_query::sys::{Expr, Function, list};

/// The expression may be as the parser made it, or as the planner has folded it.
#[derive(Clone)]
pub struct Term<'p> {
    node: *mut Node,
    level: Level<'p>,
    /// Set if only this field of a row is read. Fields are numbered from 1.
    field: Option<usize>,
    /// In `x IN (SELECT ...)`, the subquery whose outputs the comparison reads as parameters.
    compared_with: Option<Level<'p>>,
    /// Whether it is part of a function's body, whose own calls are inlined already.
    is_inlined: bool,
}

/// A column of one scan of a table. A self-join has two scans.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Column {
    pub scan: usize,
    pub source: TableColumn,
}

/// Built-in functions that pass a key on: the result of `max(id)` or `array_agg(id)` still holds keys.
const CARRIERS: [u32; 19] = [
    pg_sys::F_INT8_INT2,
    pg_sys::F_INT8_INT4,
    pg_sys::F_INT4_INT8,
    pg_sys::F_MIN_INT4,
    pg_sys::F_MIN_INT8,
    pg_sys::F_MAX_INT4,
    pg_sys::F_MAX_INT8,
    pg_sys::F_ARRAY_AGG_ANYNONARRAY,
    pg_sys::F_UNNEST_ANYARRAY,
    pg_sys::F_INT8RANGE_INT8_INT8,
    pg_sys::F_INT8RANGE_INT8_INT8_TEXT,
    pg_sys::F_NUMERIC_INT8,
    pg_sys::F_FIRST_VALUE,
    pg_sys::F_LAST_VALUE,
    pg_sys::F_NTH_VALUE,
    pg_sys::F_LAG_ANYELEMENT,
    pg_sys::F_LAG_ANYELEMENT_INT4,
    pg_sys::F_LEAD_ANYELEMENT,
    pg_sys::F_LEAD_ANYELEMENT_INT4,
];

/// A key plus or minus a constant, as in `snowflake_min_id(at) - 1`, still stands for a key.
const SHIFTS: [u32; 4] = [pg_sys::F_INT8PL, pg_sys::F_INT8MI, pg_sys::F_INT84PL, pg_sys::F_INT84MI];

impl<'p> Term<'p> {
    pub(super) fn new(node: *mut Node, level: Level<'p>) -> Self {
        Self { node, level, field: None, compared_with: None, is_inlined: false }
    }

    pub(super) fn with_field(self, field: Option<usize>) -> Self {
        Self { field, ..self }
    }

    fn part<T>(&self, node: *mut T) -> Self {
        Self { node: node.cast(), field: None, ..self.clone() }
    }

    /// # Safety
    /// `T` must be the type that goes with `tag`.
    unsafe fn node_as<T>(&self, tag: NodeTag) -> Option<&'p T> {
        // SAFETY: as the caller promises. The node lives for `'p`.
        unsafe { is_a(self.node, tag).then(|| &*self.node.cast()) }
    }

    /// A value that is equal for all `Term`s that read the same node and field.
    pub fn identity(&self) -> (usize, Option<usize>) {
        (self.node.addr(), self.field)
    }

    pub fn field(&self) -> Option<usize> {
        self.field
    }

    pub fn column(&self) -> Option<Column> {
        // SAFETY: the type goes with the tag.
        let variable = unsafe { self.node_as::<pg_sys::Var>(NodeTag::T_Var)? };
        let entry = self.level.up(variable.varlevelsup)?.entry(variable.varno as usize)?;
        let number = match variable.varattno {
            0 => self.field? as i16,
            number => number,
        };
        (entry.rtekind == RTEKind::RTE_RELATION).then(|| Column {
            scan: std::ptr::from_ref(entry).addr(),
            source: TableColumn { table: entry.relid, number },
        })
    }

    /// A call of a function that is not PostgreSQL's own. An argument that is left out is `None`.
    pub fn call(&self) -> Option<(Function, [Option<Self>; 2])> {
        // SAFETY: the types go with the tags.
        unsafe {
            let call = self.node_as::<pg_sys::FuncExpr>(NodeTag::T_FuncExpr)?;
            if call.funcid.to_u32() < pg_sys::FirstNormalObjectId {
                return None;
            }
            let mut first_two = [None, None];
            for (place, argument) in self.parts(call.args).into_iter().enumerate() {
                let named = argument.node_as::<pg_sys::NamedArgExpr>(NodeTag::T_NamedArgExpr);
                let (place, argument) = named.map_or((place, argument), |named| {
                    (named.argnumber as usize, self.part(named.arg))
                });
                if let Some(slot) = first_two.get_mut(place) {
                    *slot = Some(argument);
                }
            }
            Some((Function(call.funcid), first_two))
        }
    }

    /// What the planner will put in the place of this call of an SQL function.
    pub fn inlined(&self) -> Option<Self> {
        let (function, _) = self.call().filter(|_| !self.is_inlined)?;
        // SAFETY: the node is an expression, which is copied.
        let body = function
            .is_written_in_sql()
            .then(|| unsafe { pg_sys::eval_const_expressions(null_mut(), self.node) })?;
        Some(Self { node: body, is_inlined: true, ..self.clone() })
    }

    /// The value, if this is a `bigint` constant that the planner has computed. A literal that the user wrote
    /// does not count, and is told apart by its `location` in the query's text.
    pub fn folded_bigint(&self) -> Option<i64> {
        // SAFETY: the type goes with the tag.
        let constant = unsafe { self.node_as::<pg_sys::Const>(NodeTag::T_Const)? };
        let is_one = constant.consttype == pg_sys::INT8OID && !constant.constisnull;
        (is_one && constant.location < 0).then(|| constant.constvalue.value() as i64)
    }

    /// The expression, if it has one value for the whole statement and can be copied into any of its queries.
    pub fn standalone(&self) -> Option<Expr<'p>> {
        let mut to_do = vec![self.clone()];
        while let Some(term) = to_do.pop() {
            // SAFETY: the casts follow the node's tag.
            let is_local = unsafe {
                match (*term.node).type_ {
                    NodeTag::T_Param => {
                        (*term.node.cast::<pg_sys::Param>()).paramkind != ParamKind::PARAM_EXTERN
                    }
                    NodeTag::T_Const
                    | NodeTag::T_CoerceViaIO
                    | NodeTag::T_RelabelType
                    | NodeTag::T_FuncExpr => false,
                    _ => true,
                }
            };
            if is_local {
                return None;
            }
            to_do.extend(term.children());
        }
        // SAFETY: the node is an expression that lives for `'p`.
        Some(unsafe { Expr::new(self.node) }).filter(|expr| expr.is_repeatable())
    }

    /// The pairs of values that this condition compares.
    pub fn comparisons(&self) -> Vec<[Self; 2]> {
        // SAFETY: each cast follows the node's tag.
        unsafe {
            let operands = match (*self.node).type_ {
                NodeTag::T_OpExpr | NodeTag::T_DistinctExpr => {
                    let node = &*self.node.cast::<pg_sys::OpExpr>();
                    if node.opresulttype == pg_sys::BOOLOID { node.args } else { null_mut() }
                }
                NodeTag::T_ScalarArrayOpExpr => {
                    (*self.node.cast::<pg_sys::ScalarArrayOpExpr>()).args
                }
                NodeTag::T_RowCompareExpr => {
                    let node = &*self.node.cast::<pg_sys::RowCompareExpr>();
                    let pairs = self.parts(node.largs).into_iter().zip(self.parts(node.rargs));
                    return pairs.map(Into::into).collect();
                }
                _ => null_mut(),
            };
            self.parts(operands).try_into().into_iter().collect()
        }
    }

    /// Whether this condition is a test like `=` or `<>`, as opposed to one of order like `<`.
    pub fn is_equality(&self) -> bool {
        // SAFETY: each cast follows the node's tag, and the rest is a plain catalog look-up.
        unsafe {
            let operator = match (*self.node).type_ {
                NodeTag::T_OpExpr | NodeTag::T_DistinctExpr => {
                    (*self.node.cast::<pg_sys::OpExpr>()).opno
                }
                NodeTag::T_ScalarArrayOpExpr => {
                    (*self.node.cast::<pg_sys::ScalarArrayOpExpr>()).opno
                }
                _ => return false,
            };
            [pg_sys::F_EQSEL, pg_sys::F_NEQSEL].contains(&pg_sys::get_oprrest(operator).to_u32())
        }
    }

    /// A value that is equal for all references to the same column of a table or a subquery.
    pub fn variable_identity(&self) -> Option<(usize, i16, Option<usize>)> {
        // SAFETY: the type goes with the tag.
        let variable = unsafe { self.node_as::<pg_sys::Var>(NodeTag::T_Var)? };
        let entry = self.level.up(variable.varlevelsup)?.entry(variable.varno as usize)?;
        Some((std::ptr::from_ref(entry).addr(), variable.varattno, self.field))
    }

    /// The query of `EXISTS (...)`, `IN (...)` or another subquery within an expression.
    pub fn subquery(&self) -> Option<Level<'p>> {
        // SAFETY: the type goes with the tag, and a sublink holds a query.
        unsafe {
            Some(self.level.inner(self.node_as::<pg_sys::SubLink>(NodeTag::T_SubLink)?.subselect))
        }
    }

    /// The terms that this one only refers to, such as the expression behind a subquery's column.
    fn meanings(&self) -> Option<Vec<Self>> {
        // SAFETY: each cast follows the node's tag.
        let (terms, field) = unsafe {
            match (*self.node).type_ {
                NodeTag::T_Var => {
                    let variable = &*self.node.cast::<pg_sys::Var>();
                    let (level, entry) =
                        (self.level.up(variable.varlevelsup)?, variable.varno as _);
                    match usize::try_from(variable.varattno).ok()? {
                        0 => (level.definitions(entry, self.field), None),
                        column => (level.definitions(entry, Some(column)), self.field),
                    }
                }
                NodeTag::T_Param => {
                    let parameter = &*self.node.cast::<pg_sys::Param>();
                    let is_output = parameter.paramkind == ParamKind::PARAM_SUBLINK;
                    let subquery = self.compared_with.as_ref().filter(|_| is_output)?;
                    (subquery.outputs(Some(parameter.paramid as usize)), self.field)
                }
                NodeTag::T_FieldSelect => {
                    let node = &*self.node.cast::<pg_sys::FieldSelect>();
                    (vec![self.part(node.arg)], Some(node.fieldnum as usize))
                }
                NodeTag::T_RowExpr => {
                    let fields = self.parts((*self.node.cast::<pg_sys::RowExpr>()).args);
                    (fields.get(self.field? - 1).cloned().into_iter().collect(), None)
                }
                NodeTag::T_PlaceHolderVar
                | NodeTag::T_RelabelType
                | NodeTag::T_CoerceToDomain
                | NodeTag::T_TargetEntry => (self.children(), self.field),
                _ => return None,
            }
        };
        Some(terms.into_iter().map(|term| Self { field: term.field.or(field), ..term }).collect())
    }

    /// The terms whose value this one may pass on, such as `a` and `b` for `coalesce(a, b)`.
    pub fn carried(&self) -> Vec<Self> {
        if let Some(meanings) = self.meanings() {
            return meanings;
        }
        // SAFETY: each cast follows the node's tag.
        unsafe {
            let (function, arguments) = match (*self.node).type_ {
                NodeTag::T_CoalesceExpr
                | NodeTag::T_MinMaxExpr
                | NodeTag::T_ArrayExpr
                | NodeTag::T_CoerceViaIO => return self.children(),
                NodeTag::T_NullIfExpr => return self.children().into_iter().take(1).collect(),
                NodeTag::T_SubscriptingRef => {
                    return vec![self.part((*self.node.cast::<pg_sys::SubscriptingRef>()).refexpr)];
                }
                NodeTag::T_CaseExpr => {
                    let node = &*self.node.cast::<pg_sys::CaseExpr>();
                    let arms = list::pointers::<pg_sys::CaseWhen>(node.args).into_iter();
                    let results = arms.map(|arm| (*arm).result).chain([node.defresult]);
                    return results
                        .filter(|node| !node.is_null())
                        .map(|node| self.part(node))
                        .collect();
                }
                NodeTag::T_SubLink => return self.subquery_outputs(),
                NodeTag::T_OpExpr => {
                    let node = &*self.node.cast::<pg_sys::OpExpr>();
                    let mut operands = self.parts(node.args);
                    let is_shift = SHIFTS.contains(&node.opfuncid.to_u32())
                        && operands.pop().is_some_and(|by| is_a(by.node, NodeTag::T_Const));
                    return if is_shift { operands } else { Vec::new() };
                }
                NodeTag::T_FuncExpr => {
                    let node = &*self.node.cast::<pg_sys::FuncExpr>();
                    (node.funcid, self.parts(node.args))
                }
                NodeTag::T_Aggref => {
                    // Take only the first argument. The others may be the keys of the aggregate's `ORDER BY`.
                    let node = &*self.node.cast::<pg_sys::Aggref>();
                    (node.aggfnoid, self.parts(node.args).into_iter().take(1).collect())
                }
                NodeTag::T_WindowFunc => {
                    let node = &*self.node.cast::<pg_sys::WindowFunc>();
                    (node.winfnoid, self.parts(node.args).into_iter().take(1).collect())
                }
                _ => return Vec::new(),
            };
            if CARRIERS.contains(&function.to_u32()) { arguments } else { Vec::new() }
        }
    }

    /// The terms from which its value is worked out.
    pub fn inputs(&self) -> Vec<Self> {
        if let Some(meanings) = self.meanings() {
            return meanings;
        }
        let mut inputs = self.children();
        // SAFETY: the types go with the tags, and `windowClause` is a list of `WindowClause`s.
        unsafe {
            if let Some(call) = self.node_as::<pg_sys::WindowFunc>(NodeTag::T_WindowFunc) {
                let windows =
                    list::pointers::<pg_sys::WindowClause>((*self.level.query).windowClause);
                for window in windows.into_iter().filter(|&window| (*window).winref == call.winref)
                {
                    inputs.extend(self.level.sort_keys((*window).partitionClause));
                    inputs.extend(self.level.sort_keys((*window).orderClause));
                }
            } else if let Some(subquery) = self.subquery() {
                inputs.iter_mut().for_each(|test| test.compared_with = Some(subquery.clone()));
                inputs.extend(self.subquery_outputs());
            }
        }
        inputs
    }

    fn subquery_outputs(&self) -> Vec<Self> {
        // SAFETY: the type goes with the tag.
        let link = unsafe { self.node_as::<pg_sys::SubLink>(NodeTag::T_SubLink) };
        let are_read = link.is_some_and(|link| link.subLinkType != SubLinkType::EXISTS_SUBLINK);
        self.subquery().filter(|_| are_read).map_or(Vec::new(), |query| query.outputs(None))
    }

    /// # Safety
    /// `nodes` must be a list of this term's own nodes.
    unsafe fn parts(&self, nodes: *mut pg_sys::List) -> Vec<Self> {
        // SAFETY: as the caller promises.
        let nodes = unsafe { list::pointers::<Node>(nodes) };
        nodes.into_iter().map(|node| self.part(node)).collect()
    }

    /// The nodes directly below this one, within the same query.
    fn children(&self) -> Vec<Self> {
        unsafe extern "C-unwind" fn collect(node: *mut Node, found: *mut c_void) -> bool {
            // SAFETY: `found` is the vector below, and `node` is null or a node.
            unsafe {
                if is_a(node, NodeTag::T_List) {
                    for cell in list::cells(node.cast()) {
                        collect(cell.ptr_value.cast(), found);
                    }
                } else if !node.is_null() && !is_a(node, NodeTag::T_Query) {
                    (*found.cast::<Vec<*mut Node>>()).push(node);
                }
            }
            false
        }
        let mut found = Vec::<*mut Node>::new();
        // SAFETY: the walker knows every node of a query's clauses, and only calls `collect`.
        unsafe {
            pg_sys::expression_tree_walker(self.node, Some(collect), (&raw mut found).cast())
        };
        found.into_iter().map(|node| self.part(node)).collect()
    }
}
