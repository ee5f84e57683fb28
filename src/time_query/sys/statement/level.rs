//! One query of a statement: the outermost one, a subquery or a common table expression.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, CmdType, RTEKind, RangeTblEntry, TargetEntry};

use super::merge;
use super::term::{Column, Term};
use crate::time_query::sys::list;

#[derive(Clone)]
pub struct Level<'p> {
    pub(super) query: *mut pg_sys::Query,
    outer: Option<Rc<Self>>,
    /// The links to the branches of each `UNION ALL` that the planner has merged into the query.
    links: *mut pg_sys::List,
    run: PhantomData<&'p pg_sys::Query>,
}

/// An `INSERT`, `UPDATE`, `DELETE` or `MERGE` of the statement.
pub struct Change<'p> {
    pub level: Level<'p>,
    /// The change's index in the outermost query's `WITH`, or `None` if it is the outermost query itself.
    pub(super) cte: Option<usize>,
}

impl<'p> Level<'p> {
    /// # Safety
    /// `top` must be the planner's state, and live for `'p`.
    pub(super) unsafe fn outermost(top: *mut pg_sys::PlannerInfo) -> Self {
        // SAFETY: as the caller promises.
        let (query, links) = unsafe { ((*top).parse, (*top).append_rel_list) };
        Self { query, outer: None, links, run: PhantomData }
    }

    /// # Safety
    /// `query` must lie directly within this one.
    pub(super) unsafe fn inner<T>(&self, query: *mut T) -> Self {
        let outer = Some(Rc::new(self.clone()));
        Self { query: query.cast(), outer, links: null_mut(), run: PhantomData }
    }

    /// The query `steps` levels further out. `None` if that is beyond the outermost query that is known.
    pub(super) fn up(&self, steps: u32) -> Option<&Self> {
        (0..steps).try_fold(self, |level, _| level.outer.as_deref())
    }

    fn query(&self) -> &'p pg_sys::Query {
        // SAFETY: the query lives for `'p`, and the planner waits while we read it.
        unsafe { &*self.query }
    }

    /// A value that is equal for all `Level`s of the same query.
    pub fn identity(&self) -> usize {
        self.query.addr()
    }

    /// The statement's changes. PostgreSQL allows them only in the outermost query and in its own `WITH`.
    pub fn changes(&self) -> Vec<Change<'p>> {
        // SAFETY: the list holds common table expressions, each with its query.
        let ctes = unsafe { list::pointers::<pg_sys::CommonTableExpr>(self.query().cteList) };
        let ctes = ctes.into_iter().enumerate().map(|(place, cte)| Change {
            // SAFETY: `ctequery` is a query directly within this one.
            level: unsafe { self.inner((*cte).ctequery) },
            cte: Some(place),
        });
        let all = ctes.chain([Change { level: self.clone(), cte: None }]);
        all.filter(|change| change.level.query().resultRelation > 0).collect()
    }

    /// Everything that the query returns or stores.
    pub fn results(&self) -> Vec<Term<'p>> {
        let query = self.query();
        let mut lists = vec![query.targetList, query.returningList];
        // SAFETY: the pointer is null or the `ON CONFLICT` clause. Its conflict target is not a result, and
        // is skipped because it has to be spelled like the unique index.
        if let Some(conflict) = unsafe { query.onConflict.as_ref() } {
            lists.extend([conflict.onConflictSet, conflict.onConflictWhere.cast()]);
        }
        lists.push(merge::action_list(query));
        [self.terms(lists), self.outputs(None)].concat()
    }

    /// Everything that decides which rows the query yields or changes, apart from its subqueries.
    pub fn criteria(&self) -> Vec<Term<'p>> {
        let query = self.query();
        let mut nodes = vec![query.jointree.cast(), query.havingQual];
        nodes.extend(self.entries().map(|entry| entry.securityQuals.cast()));
        nodes.push(merge::join_condition(query));
        // Include every action but `INSERT`: even `DO NOTHING` picks rows, by hiding them from later actions.
        let actions = merge::actions(query).into_iter();
        let actions = actions.filter(|&(command, _)| command != CmdType::CMD_INSERT);
        // SAFETY: the place of an action's condition lives as long as the query.
        nodes.extend(actions.map(|(_, condition)| unsafe { *condition }));
        let is_cut =
            !query.limitCount.is_null() || !query.limitOffset.is_null() || query.hasDistinctOn;
        [self.terms(nodes), if is_cut { self.arrangement() } else { Vec::new() }].concat()
    }

    /// What the query sorts and groups by. Without `LIMIT`, `OFFSET` or `DISTINCT ON`, the order does not
    /// pick rows in this query, but an outer query may still pick rows by it.
    pub fn arrangement(&self) -> Vec<Term<'p>> {
        let query = self.query();
        let keys = [query.sortClause, query.groupClause, query.distinctClause];
        keys.map(|keys| self.sort_keys(keys)).concat()
    }

    /// The queries in `FROM`.
    pub fn subqueries(&self) -> Vec<Self> {
        self.entries().filter_map(|entry| self.query_of(entry)).collect()
    }

    /// The output column `number`, or all of them. Each branch of a set operation gives its own.
    pub(super) fn outputs(&self, number: Option<usize>) -> Vec<Term<'p>> {
        let query = self.query();
        // SAFETY: `check_stack_depth` has no precondition.
        unsafe { pg_sys::check_stack_depth() };
        if !query.setOperations.is_null() {
            return self.subqueries().iter().flat_map(|branch| branch.outputs(number)).collect();
        }
        let outputs = if query.resultRelation > 0 { query.returningList } else { query.targetList };
        self.targets(outputs, |target| {
            !target.resjunk && number.is_none_or(|number| number == target.resno as usize)
        })
    }

    /// The expressions that `ORDER BY` or a clause like it names.
    pub(super) fn sort_keys(&self, clause: *mut pg_sys::List) -> Vec<Term<'p>> {
        // SAFETY: such a clause is a list of these nodes.
        let keys = unsafe { list::pointers::<pg_sys::SortGroupClause>(clause) };
        self.targets(self.query().targetList, |target| {
            // SAFETY: each key is a `SortGroupClause` of this query.
            keys.iter().any(|&key| unsafe { (*key).tleSortGroupRef } == target.ressortgroupref)
        })
    }

    fn targets(
        &self,
        targets: *mut pg_sys::List,
        is_wanted: impl Fn(&TargetEntry) -> bool,
    ) -> Vec<Term<'p>> {
        // SAFETY: the callers pass a target list of this query.
        unsafe {
            let targets = list::pointers::<TargetEntry>(targets).into_iter();
            self.terms(targets.filter(|&target| is_wanted(&*target)).map(|target| (*target).expr))
        }
    }

    /// The nodes must belong to this query. Null ones are passed over.
    pub(super) fn terms<T>(&self, nodes: impl IntoIterator<Item = *mut T>) -> Vec<Term<'p>> {
        let nodes = nodes.into_iter().filter(|node| !node.is_null());
        nodes.map(|node| Term::new(node.cast(), self.clone())).collect()
    }

    fn entries(&self) -> impl Iterator<Item = &'p RangeTblEntry> {
        // SAFETY: a range table holds entries, which live for `'p`.
        unsafe { list::cells(self.query().rtable).iter().map(|cell| &*cell.ptr_value.cast()) }
    }

    /// Entries are numbered from 1.
    pub(super) fn entry(&self, number: usize) -> Option<&'p RangeTblEntry> {
        // SAFETY: a range table holds entries, which live for `'p`.
        unsafe {
            Some(&*list::cells(self.query().rtable).get(number.checked_sub(1)?)?.ptr_value.cast())
        }
    }

    /// The query behind a subquery's or CTE's entry. `None` once the planner has merged the subquery away.
    fn query_of(&self, entry: &RangeTblEntry) -> Option<Self> {
        // SAFETY: only the fields of the entry's kind are read.
        unsafe {
            match entry.rtekind {
                RTEKind::RTE_SUBQUERY if !entry.subquery.is_null() => {
                    Some(self.inner(entry.subquery))
                }
                RTEKind::RTE_CTE => {
                    let (owner, name) =
                        (self.up(entry.ctelevelsup)?, CStr::from_ptr(entry.ctename));
                    let ctes = list::pointers::<pg_sys::CommonTableExpr>(owner.query().cteList);
                    let cte =
                        ctes.into_iter().find(|&cte| CStr::from_ptr((*cte).ctename) == name)?;
                    Some(owner.inner((*cte).ctequery))
                }
                _ => None,
            }
        }
    }

    /// The expressions that define `column` of the range table entry `number`, or all its columns if that is
    /// `None`. A table's columns have no definition.
    pub(super) fn definitions(&self, number: usize, column: Option<usize>) -> Vec<Term<'p>> {
        let Some(entry) = self.entry(number) else { return Vec::new() };
        let pick = |columns: *mut pg_sys::List| {
            // SAFETY: the callers pass a list with an expression, or null, for each column.
            let columns = (1..).zip(unsafe { list::pointers::<pg_sys::Node>(columns) });
            let wanted = columns.filter(|(place, _)| column.is_none_or(|column| column == *place));
            self.terms(wanted.map(|(_, node)| node))
        };
        // SAFETY: only the fields of the entry's kind are read, each as the list that it is.
        unsafe {
            if entry.rtekind == RTEKind::RTE_SUBQUERY && entry.inh {
                let mut links = list::pointers::<pg_sys::AppendRelInfo>(self.links);
                links.retain(|&link| (*link).parent_relid as usize == number);
                if !links.is_empty() {
                    return links.iter().flat_map(|&link| pick((*link).translated_vars)).collect();
                }
            }
            match entry.rtekind {
                RTEKind::RTE_JOIN => pick(entry.joinaliasvars),
                #[cfg(not(any(
                    feature = "pg14",
                    feature = "pg15",
                    feature = "pg16",
                    feature = "pg17"
                )))]
                RTEKind::RTE_GROUP => pick(entry.groupexprs),
                RTEKind::RTE_VALUES => {
                    list::pointers(entry.values_lists).into_iter().flat_map(pick).collect()
                }
                RTEKind::RTE_FUNCTION => self.function_results(entry, column),
                _ => self.query_of(entry).map_or(Vec::new(), |query| query.outputs(column)),
            }
        }
    }

    /// Each function in `FROM` gives one column, or one for each field of its result.
    fn function_results(&self, entry: &RangeTblEntry, column: Option<usize>) -> Vec<Term<'p>> {
        let (mut results, mut before) = (Vec::new(), 0);
        // SAFETY: the caller passes an entry for functions.
        for function in unsafe { list::pointers::<pg_sys::RangeTblFunction>(entry.functions) } {
            // SAFETY: `function` is a `RangeTblFunction` of that entry.
            let (call, count) =
                unsafe { ((*function).funcexpr, (*function).funccolcount as usize) };
            if column.is_none_or(|column| (before + 1..=before + count).contains(&column)) {
                let field = column.filter(|_| count > 1).map(|column| column - before);
                results.push(Term::new(call, self.clone()).with_field(field));
            }
            before += count;
        }
        results
    }
}

impl<'p> Change<'p> {
    /// Whether it can update or delete a row that its criteria have picked.
    pub fn touches_rows(&self) -> bool {
        self.level.query().commandType != CmdType::CMD_INSERT
    }

    pub fn only_updates(&self) -> bool {
        self.level.query().commandType == CmdType::CMD_UPDATE
    }

    pub(super) fn target(&self) -> &'p RangeTblEntry {
        let number = self.level.query().resultRelation as usize;
        self.level.entry(number).expect("a change has a target")
    }

    /// The column's number, if it comes from the target's own scan, and not from another scan of a table.
    pub fn number_in_target(&self, column: Column) -> Option<usize> {
        let is_own = column.scan == std::ptr::from_ref(self.target()).addr();
        is_own.then(|| usize::try_from(column.source.number).ok())?
    }

    /// The columns of the target, if it is a view whose triggers make the change.
    pub fn view_columns(&self) -> Vec<Term<'p>> {
        let Some(row) = old_row_of_view(self.target(), self.level.query().targetList) else {
            return Vec::new();
        };
        // SAFETY: the target is a relation, which the statement has locked.
        let count = unsafe { pgrx::PgRelation::open(self.target().relid).tuple_desc().len() };
        let row = Term::new(row, self.level.clone());
        (1..=count).map(|number| row.clone().with_field(Some(number))).collect()
    }
}

/// The row that an `INSTEAD OF` trigger gets as `OLD`, if `changed` is a view.
pub(super) fn old_row_of_view(
    changed: &RangeTblEntry,
    targets: *mut pg_sys::List,
) -> Option<*mut pg_sys::Node> {
    if changed.relkind as u8 != pg_sys::RELKIND_VIEW {
        return None;
    }
    // SAFETY: the callers pass a target list.
    unsafe {
        let mut targets = list::pointers::<TargetEntry>(targets).into_iter().map(|target| &*target);
        let is_named =
            |name: *mut std::ffi::c_char| !name.is_null() && CStr::from_ptr(name) == c"wholerow";
        targets.find(|target| target.resjunk && is_named(target.resname)).map(|row| row.expr.cast())
    }
}
