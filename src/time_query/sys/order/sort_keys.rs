//! Rows in the order of a `bigint` column are also in the order of a time that rises with it.
//!
//! So an index or a partition key on `(a, id, b)` has the order of one on `(a, time, id, b)`. The
//! `id` has to stay in that list: rows with equal times are sorted by it, and not by `b`.

use pgrx::pg_sys::{self, EquivalenceClass, Oid, ScanDirection};

use crate::time_query::sys::expr::Expr;
use crate::time_query::sys::list;
use crate::time_query::sys::relation::Relation;
use crate::time_query::sys::shape::{Shape, time_family};

/// Given a `timestamptz` expression, finds a column by which it is sorted too: `id` for `snowflake_time(id)`.
/// The time must never fall as the column rises, and must be null where the column is.
pub type RisesWith = for<'p> fn(Relation<'p>, Expr<'p>) -> Option<usize>;

pub const DIRECTIONS: [ScanDirection::Type; 2] =
    [ScanDirection::ForwardScanDirection, ScanDirection::BackwardScanDirection];

#[derive(Clone, Copy)]
pub struct SortColumn<'p> {
    pub expr: Expr<'p>,
    pub family: Oid,
    pub input_type: Oid,
    pub collation: Oid,
    pub is_descending: bool,
    pub has_nulls_first: bool,
}

/// A time that the query sorts, groups or joins by.
#[derive(Clone, Copy)]
pub struct RisingTime<'p> {
    expr: Expr<'p>,
    class: *mut EquivalenceClass,
    column: usize,
}

/// A sort order, as path keys, that includes a [`RisingTime`].
#[derive(Clone, Copy)]
pub struct TimeOrder {
    pub keys: *mut pg_sys::List,
    pub direction: ScanDirection::Type,
    /// Whether a parallel worker can compute the sort keys. It cannot if, say, the layout comes from an outer
    /// query's row. PostgreSQL does not check this before it has workers compute the keys for a merge, so a
    /// path with such keys must be marked as not parallel safe.
    pub is_parallel_safe: bool,
}

impl<'p> Relation<'p> {
    pub fn rising_times(self, rises_with: RisesWith) -> Vec<RisingTime<'p>> {
        let times = self.sortable_times().into_iter();
        times
            .filter_map(|(expr, class)| {
                Some(RisingTime { expr, class, column: rises_with(self, expr)? })
            })
            .collect()
    }

    /// The `timestamptz` expressions of this relation that the query may sort by, each with the equivalence
    /// class by which the planner names that order. PostgreSQL 18 keeps a partition's expressions outside
    /// `ec_members`, so we translate those of the parent, which works in every version.
    fn sortable_times(self) -> Vec<(Expr<'p>, *mut EquivalenceClass)> {
        // SAFETY: the lists hold `EquivalenceClass`es and their members, and the translation makes a copy.
        unsafe {
            if let Some((parent, mut link)) = self.parent().zip(self.link()) {
                let mut times = parent.sortable_times();
                for (time, _) in &mut times {
                    *time =
                        Expr::new(pg_sys::adjust_appendrel_attrs(self.root, time.0, 1, &mut link));
                }
                return times;
            }
            let mut times = Vec::new();
            for class in list::pointers::<EquivalenceClass>((*self.root).eq_classes) {
                for cell in list::cells((*class).ec_members) {
                    let member = &*cell.ptr_value.cast::<pg_sys::EquivalenceMember>();
                    if !member.em_is_child
                        && !(*class).ec_has_volatile
                        && member.em_datatype == pg_sys::TIMESTAMPTZOID
                        && pg_sys::bms_equal(member.em_relids, (*self.rel).relids)
                    {
                        times.push((Expr::new(member.em_expr), class));
                    }
                }
            }
            times
        }
    }

    /// The order of rows that are read along `columns`, as far as it is of use to the query. `None`
    /// unless `time` is part of it.
    pub fn order_by_time(
        self,
        columns: &[SortColumn<'p>],
        time: RisingTime<'p>,
        direction: ScanDirection::Type,
    ) -> Option<TimeOrder> {
        let place = columns.iter().position(|column| {
            column.family == pg_sys::INTEGER_BTREE_FAM_OID
                && matches!(column.expr.shape(), Shape::Column { number } if number == time.column)
        })?;
        let mut columns = columns.to_vec();
        let (family, input_type) = (time_family(), pg_sys::TIMESTAMPTZOID);
        columns.insert(place, SortColumn { expr: time.expr, family, input_type, ..columns[place] });
        // SAFETY: both lists hold path keys, and the columns are expressions of the query.
        unsafe {
            let all = self.path_keys(&columns, direction);
            let useful = pg_sys::truncate_useless_pathkeys(self.root, self.rel, all);
            let keys = list::pointers::<pg_sys::PathKey>(useful);
            let is_safe = |column: &SortColumn| pg_sys::is_parallel_safe(self.root, column.expr.0);
            keys.into_iter().any(|key| (*key).pk_eclass == time.class).then(|| TimeOrder {
                keys: useful,
                direction,
                is_parallel_safe: (*self.rel).consider_parallel && columns.iter().all(is_safe),
            })
        }
    }

    /// The path keys for rows sorted by `columns`. They come from `build_index_pathkeys` on a made-up index,
    /// as that function knows when to leave out a column that the query holds constant.
    fn path_keys(
        self,
        columns: &[SortColumn<'p>],
        direction: ScanDirection::Type,
    ) -> *mut pg_sys::List {
        fn field<'p, T>(columns: &[SortColumn<'p>], get: fn(&SortColumn<'p>) -> T) -> Vec<T> {
            columns.iter().map(get).collect()
        }
        // An index gives the number 0 to each column that is an expression.
        let mut numbers = field(columns, |column| match column.expr.shape() {
            Shape::Column { number } => number as i32,
            _ => 0,
        });
        let computed = columns.iter().zip(&numbers).filter(|(_, number)| **number == 0);
        let computed = list::of(computed.map(|(column, _)| column.expr.0));
        let mut families = field(columns, |column| column.family);
        let mut input_types = field(columns, |column| column.input_type);
        let mut collations = field(columns, |column| column.collation);
        let mut descending = field(columns, |column| column.is_descending);
        let mut nulls_first = field(columns, |column| column.has_nulls_first);
        // SAFETY: `build_index_pathkeys` reads only the fields that are set here, and keeps none of them.
        unsafe {
            let entries = columns.iter().zip(1..).map(|(column, place)| {
                pg_sys::makeTargetEntry(column.expr.0.cast(), place, std::ptr::null_mut(), false)
            });
            let mut index = pg_sys::IndexOptInfo {
                rel: self.rel,
                ncolumns: columns.len() as i32,
                nkeycolumns: columns.len() as i32,
                indexkeys: numbers.as_mut_ptr(),
                indexprs: computed,
                indextlist: list::of(entries),
                opfamily: families.as_mut_ptr(),
                sortopfamily: families.as_mut_ptr(),
                opcintype: input_types.as_mut_ptr(),
                indexcollations: collations.as_mut_ptr(),
                reverse_sort: descending.as_mut_ptr(),
                nulls_first: nulls_first.as_mut_ptr(),
                ..Default::default()
            };
            pg_sys::build_index_pathkeys(self.root, &mut index, direction)
        }
    }
}
