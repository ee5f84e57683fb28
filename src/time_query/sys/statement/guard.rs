//! Puts a *guard*, the test for a counter key, into a plan where it sees just the rows about to be changed.
//!
//! For `UPDATE` and `DELETE` that place is a hidden column of the plan's last step, after all joins,
//! filters and limits. For `MERGE` it is the end of each action's condition.

use std::ffi::CStr;

use engine::id::layout::Layout;
use pgrx::pg_sys::{self, CmdType, InvalidOid, NodeTag, Oid, PlannerInfo};
use pgrx::{PgBox, is_a};

use super::column::TableColumn;
use super::level::{Change, old_row_of_view};
use super::{merge, outwards_from};
use crate::sys::datum::layout_datum;
use crate::time_query::sys::{Comparison, Entry, Expr, Function, Purpose, Relation, Type, list};

/// A call of `test(key, layout, table, column)` for each changed row. It returns true or raises.
#[derive(Clone, Copy)]
pub struct Guard<'p> {
    cte: Option<usize>,
    key: TableColumn,
    test: Function,
    layout: Expr<'p>,
}

impl<'p> Change<'p> {
    pub fn column(&self, number: usize) -> TableColumn {
        TableColumn { table: self.target().relid, number: number as i16 }
    }

    pub fn guard(&self, key: TableColumn, test: Function, layout: Expr<'p>) -> Guard<'p> {
        Guard { cte: self.cte, key, test, layout }
    }
}

impl Function {
    /// Finds the SQL function that a [`Guard`] calls. `None` in a database that still has the SQL objects of
    /// an older release, because `ALTER EXTENSION ... UPDATE` has not been run.
    pub fn guard_test(self, name: &CStr, entry: Entry) -> Option<Self> {
        let types = [pg_sys::INT8OID, self.layout_type(), pg_sys::OIDOID, pg_sys::INT2OID];
        // SAFETY: a plain catalog look-up.
        let schema = unsafe { pg_sys::get_namespace_oid(c"_snowflake".as_ptr(), true) };
        Self::find(schema, name, entry, &types)
    }

    /// `layout` as an argument for this decoder.
    pub fn layout_argument<'p>(self, layout: Layout) -> Expr<'p> {
        let (kind, value) = (self.layout_type(), layout_datum(layout));
        // SAFETY: a layout has 16 bytes, and is passed by reference.
        unsafe { Expr::new(pg_sys::makeConst(kind, -1, InvalidOid, 16, value, false, false)) }
    }
}

impl<'p> Guard<'p> {
    /// Adds the guard to the query that it is for, if that is the query of `root` or one around it. The
    /// planner must have folded that query's expressions, but not yet fixed its result's columns. Returns
    /// false if the caller has to try again from a later hook.
    ///
    /// # Safety
    /// `root` must be the planner's state within the guard's statement, which is building its
    /// relations or finding their sizes.
    pub(super) unsafe fn place_around(self, root: *mut PlannerInfo) -> bool {
        // SAFETY: as the caller promises.
        unsafe {
            let Some(root) = outwards_from(root).find(|&root| self.belongs_to(root)) else {
                return false;
            };
            let query = &mut *(*root).parse;
            let actions = merge::actions(query);
            let Some(key) = self.key_in(root, actions.is_empty()) else { return true };
            let test = self.test_of(root, key).0;
            if actions.is_empty() {
                let targets = pg_sys::list_copy((*root).processed_tlist);
                let number = list::cells(targets).len() as i16 + 1;
                let name = pg_sys::pstrdup(c"snowflake_guard".as_ptr());
                let target = pg_sys::makeTargetEntry(test.cast(), number, name, true);
                (*root).processed_tlist = pg_sys::lappend(targets, target.cast());
                keep_from_foreign_servers(query);
                keep_from_deleting_in_bulk(query, key);
            }
            for (command, condition) in actions {
                if [CmdType::CMD_UPDATE, CmdType::CMD_DELETE].contains(&command) {
                    // Wrap the test in `IS NOT FALSE`, or a null key would make `MERGE` skip the action.
                    let mut passes =
                        PgBox::<pg_sys::BooleanTest>::alloc_node(NodeTag::T_BooleanTest);
                    passes.arg = pg_sys::copyObjectImpl(test.cast()).cast();
                    passes.booltesttype = pg_sys::BoolTestType::IS_NOT_FALSE;
                    *condition =
                        pg_sys::lappend((*condition).cast(), passes.into_pg().cast()).cast();
                }
            }
            true
        }
    }

    /// # Safety
    /// `root` must be the planner's state within the guard's statement.
    unsafe fn belongs_to(self, root: *mut PlannerInfo) -> bool {
        // SAFETY: the caller promises a valid `root`. The planner plans the queries of `WITH` in order and
        // appends to `cte_plan_ids` after each, so that list's length is the index of the current one.
        unsafe {
            let cte = (*root).parent_root.as_ref().map(|top| list::cells(top.cte_plan_ids).len());
            (*(*root).parse).resultRelation > 0
                && cte == self.cte
                && !(*root).simple_rel_array.is_null()
        }
    }

    /// An expression for the changed row's key. `is_scanned` makes the scan output that key, which `UPDATE`
    /// and `DELETE` need. A `MERGE` has fetched the whole row by the time it tests a condition.
    ///
    /// # Safety
    /// `root` must be the state of the guard's query.
    unsafe fn key_in(self, root: *mut PlannerInfo, is_scanned: bool) -> Option<Expr<'p>> {
        let TableColumn { table, number } = self.key;
        let (mut kind, mut modifier, mut collation) = (Oid::INVALID, -1, Oid::INVALID);
        // SAFETY: as the caller promises. The column exists, and the nodes get its type.
        unsafe {
            pg_sys::get_atttypetypmodcoll(table, number, &mut kind, &mut modifier, &mut collation);
            let target = (*(*root).parse).resultRelation as usize;
            let entry = &**(*root).simple_rte_array.add(target);
            if is_scanned && let Some(row) = old_row_of_view(entry, (*root).processed_tlist) {
                let row = pg_sys::copyObjectImpl(row.cast()).cast::<pg_sys::Node>();
                if is_a(row, NodeTag::T_RowExpr) {
                    return Expr::each((*row.cast::<pg_sys::RowExpr>()).args)
                        .get(number as usize - 1)
                        .copied();
                }
                let mut field = PgBox::<pg_sys::FieldSelect>::alloc_node(NodeTag::T_FieldSelect);
                (field.arg, field.fieldnum) = (row.cast(), number);
                (field.resulttype, field.resulttypmod) = (kind, modifier);
                return Some(Expr::new(field.into_pg()));
            }
            let key = pg_sys::makeVar(target as _, number, kind, modifier, collation, 0);
            let rel = *(*root).simple_rel_array.add(target);
            if is_scanned && !rel.is_null() {
                Relation::new(root, rel).hand_up(key);
            }
            Some(Expr::new(key))
        }
    }

    /// # Safety
    /// `root` must be the state of the guard's query.
    unsafe fn test_of(self, root: *mut PlannerInfo, key: Expr<'p>) -> Expr<'p> {
        let key = match key.result_type() {
            Type::INTEGER => Function::BIGINT_OF_INTEGER.call(&[key]),
            Type::SMALLINT => Function::BIGINT_OF_SMALLINT.call(&[key]),
            _ => key,
        };
        // SAFETY: the layout is an expression that reads no column, and is copied.
        let layout = unsafe { Expr::new(pg_sys::eval_const_expressions(root, self.layout.0)) };
        let table = Expr::constant(pg_sys::OIDOID, self.key.table);
        let column = Expr::constant(pg_sys::INT2OID, self.key.number);
        let call = self.test.call(&[key, layout, table, column]);
        // If the layout is constant, test `key >= limit` first, so that a row that passes costs no call.
        layout.constant_layout(self.test).map_or(call, |layout| {
            let limit = Expr::bigint(layout.counter_limit());
            Expr::or(&[key.compare_key(Comparison::AtLeast, limit, Purpose::default()), call])
        })
    }
}

impl Relation<'_> {
    /// Makes the table's scans output `column`. The planner has already chosen their columns if it met the
    /// statement's first decoder only in a subquery in `FROM`.
    ///
    /// # Safety
    /// `column` must be a column of this relation, which must have no paths yet.
    unsafe fn hand_up(self, column: *mut pg_sys::Var) {
        // SAFETY: the caller promises a column of this relation. `attr_needed` has a set for every column, in
        // which 0 stands for the query's result.
        unsafe {
            let rel = &mut *self.rel;
            let needed_by = rel.attr_needed.add(((*column).varattno - rel.min_attr) as usize);
            if (*needed_by).is_null() {
                let copy = pg_sys::copyObjectImpl(column.cast());
                (*rel.reltarget).exprs = pg_sys::lappend((*rel.reltarget).exprs, copy);
                self.pass_columns_down();
            }
            *needed_by = pg_sys::bms_add_member(*needed_by, 0);
        }
    }

    /// Gives each partition or child the columns of its parent, as the planner does. A foreign table's
    /// wrapper may have chosen the columns to fetch already, and is then made to choose again.
    ///
    /// # Safety
    /// The relation must have no paths yet.
    unsafe fn pass_columns_down(self) {
        // SAFETY: a link lives as long as the relation, and the translation is a copy.
        unsafe {
            pg_sys::check_stack_depth();
            if let Some(choose) =
                (*self.rel).fdwroutine.as_ref().and_then(|fdw| fdw.GetForeignRelSize)
                && !(*self.rel).fdw_private.is_null()
            {
                let (root, rel, table) = (self.root, self.rel, (*self.range_table_entry()).relid);
                pg_sys::ffi::pg_guard_ffi_boundary(|| choose(root, rel, table));
                (*rel).rows = pg_sys::clamp_row_est((*rel).rows);
            }
            let links =
                if self.has_members() { self.links_from(self.number()) } else { Vec::new() };
            for mut link in links {
                if let Some(member) = self.numbered((*link).child_relid) {
                    let columns = (*(*self.rel).reltarget).exprs.cast();
                    (*(*member.rel).reltarget).exprs =
                        pg_sys::adjust_appendrel_attrs(self.root, columns, 1, &mut link).cast();
                    member.pass_columns_down();
                }
            }
        }
    }
}

/// A foreign server may be sent a whole `UPDATE` or `DELETE`, and then the guard sees no row. PostgreSQL
/// never does that with a statement that has a `WITH CHECK OPTION`, so this adds an empty one.
///
/// # Safety
/// `query` must be an `UPDATE` or a `DELETE` whose expressions the planner has folded.
unsafe fn keep_from_foreign_servers(query: &mut pg_sys::Query) {
    // SAFETY: the node starts as zeros, which is a view's check with no condition.
    unsafe {
        let target = list::pointers::<pg_sys::RangeTblEntry>(query.rtable)
            [query.resultRelation as usize - 1];
        if (*target).inh || (*target).relkind as u8 == pg_sys::RELKIND_FOREIGN_TABLE {
            let check = PgBox::<pg_sys::WithCheckOption>::alloc_node(NodeTag::T_WithCheckOption);
            query.withCheckOptions =
                pg_sys::lappend(query.withCheckOptions, check.into_pg().cast());
        }
    }
}

/// TimescaleDB deletes compressed rows unread if it understands every condition, and then the guard sees no
/// row. So a `DELETE` on a table with children gets an always true condition that TimescaleDB does not know.
///
/// # Safety
/// `query` must be an `UPDATE` or `DELETE` that the planner has folded, and `key` a column of its target.
unsafe fn keep_from_deleting_in_bulk(query: &mut pg_sys::Query, key: Expr) {
    // SAFETY: the statement has locked its target, and its conditions are a list by now.
    unsafe {
        let target = &*list::pointers::<pg_sys::RangeTblEntry>(query.rtable)
            [query.resultRelation as usize - 1];
        if query.commandType == CmdType::CMD_DELETE
            && target.relkind as u8 == pg_sys::RELKIND_RELATION
            && (*pgrx::PgRelation::open(target.relid).rd_rel).relhassubclass
        {
            let tests =
                [pg_sys::NullTestType::IS_NOT_NULL, pg_sys::NullTestType::IS_NULL].map(|kind| {
                    let mut test = PgBox::<pg_sys::NullTest>::alloc_node(NodeTag::T_NullTest);
                    // Wrap the key in `COALESCE`, or PostgreSQL would drop the test on a `NOT NULL` column.
                    let mut value =
                        PgBox::<pg_sys::CoalesceExpr>::alloc_node(NodeTag::T_CoalesceExpr);
                    value.coalescetype = pg_sys::exprType(key.0);
                    value.args = list::of([pg_sys::copyObjectImpl(key.0.cast())]);
                    (test.arg, test.nulltesttype) = (value.into_pg().cast(), kind);
                    Expr::new(test.into_pg())
                });
            let conditions = &mut (*query.jointree).quals;
            *conditions = pg_sys::lappend((*conditions).cast(), Expr::or(&tests).0.cast()).cast();
        }
    }
}
