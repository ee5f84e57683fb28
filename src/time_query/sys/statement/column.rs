//! What the catalog says of a table's column. No table is opened, so no query waits for a lock on
//! a table that it does not read.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use engine::id::layout::Layout;
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid, SysCacheIdentifier};
use pgrx::{FromDatum, PgRelation, is_a};

use crate::sys::datum::packed_layout;
use crate::sys::text;
use crate::time_query::sys::{Expr, Function, Type, list};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableColumn {
    pub table: Oid,
    /// System columns, such as `ctid`, have negative numbers.
    pub number: i16,
}

/// A catalog, an index of it that starts with a table's OID, and the column that holds that OID.
/// pgrx has no bindings for these catalogs. Their OIDs are the same in every PostgreSQL.
struct ByTable(u32, u32, &'static CStr);

const DEFAULTS: ByTable = ByTable(2604, 2656, c"adrelid");
const CONSTRAINTS: ByTable = ByTable(2606, 2665, c"conrelid");
const INDEXES: ByTable = ByTable(2610, 2678, c"indrelid");
const PARENTS: ByTable = ByTable(2611, 2680, c"inhrelid");

const C_LANGUAGE: Oid = Oid::from_u32(13);
const SQL_LANGUAGE: Oid = Oid::from_u32(14);

/// The function call that is a column's default, such as `snowflake_nextval('js53')`.
pub struct DefaultCall {
    /// The name of a C function in the extension's schema, which only a superuser can have created.
    pub name: String,
    pub has_arguments: bool,
    /// Its argument, if that is a constant layout.
    pub layout: Option<Layout>,
}

impl DefaultCall {
    /// # Safety
    /// `default` must be null or an expression.
    unsafe fn of(default: *mut Node, ours: Function) -> Option<Self> {
        // SAFETY: the cast follows the node's tag, and the rest are plain catalog look-ups.
        unsafe {
            let default = pg_sys::strip_implicit_coercions(default);
            let call =
                is_a(default, NodeTag::T_FuncExpr).then(|| &*default.cast::<pg_sys::FuncExpr>())?;
            let is_beside =
                pg_sys::get_func_namespace(call.funcid) == pg_sys::get_func_namespace(ours.0);
            if !is_beside || Function(call.funcid).language() != Some(C_LANGUAGE) {
                return None;
            }
            let name = CStr::from_ptr(pg_sys::get_func_name(call.funcid)).to_string_lossy().into();
            let argument = list::pointers::<Node>(call.args).first().copied();
            let layout = argument.and_then(|argument| literal(argument)?.constant_layout(ours));
            Some(Self { name, has_arguments: argument.is_some(), layout })
        }
    }
}

impl TableColumn {
    pub fn is_integer(self) -> bool {
        // SAFETY: plain catalog look-ups. A dropped column has no type.
        let base = unsafe {
            let declared = pg_sys::get_atttype(self.table, self.number);
            (declared != Oid::INVALID).then(|| Type(pg_sys::getBaseType(declared)))
        };
        base.is_some_and(|base| [Type::BIGINT, Type::INTEGER, Type::SMALLINT].contains(&base))
    }

    /// The names of the table and of the column, quoted as SQL needs them.
    pub fn names(self) -> Option<[String; 2]> {
        // SAFETY: each look-up gives null or a C string.
        unsafe {
            let table = pg_sys::get_rel_name(self.table);
            let column = pg_sys::get_attname(self.table, self.number, true);
            (!table.is_null() && !column.is_null()).then(|| {
                let quoted = [table, column].map(|name| pg_sys::quote_identifier(name));
                quoted.map(|name| text::read(CStr::from_ptr(name).to_bytes()))
            })
        }
    }

    /// The column's own default, if it calls a C function in the same schema as the decoder `ours`.
    pub fn default_call(self, ours: Function) -> Option<DefaultCall> {
        // SAFETY: `adnum` is a smallint, and `adbin` the text of an expression.
        let mut found = DEFAULTS.find(self.table, |field| unsafe {
            let is_wanted = i16::from_datum(field(c"adnum")?, false)? == self.number;
            let tree = is_wanted.then(|| <&[u8]>::from_datum(field(c"adbin")?, false))??;
            DefaultCall::of(pg_sys::stringToNode(CString::new(tree).ok()?.as_ptr()).cast(), ours)
        });
        found.pop()
    }

    /// The default of the column's domain, if it calls a C function in the same schema as the decoder `ours`.
    pub fn domain_default_call(self, ours: Function) -> Option<DefaultCall> {
        // SAFETY: plain catalog look-ups, the last of which gives null or an expression.
        unsafe {
            let declared = pg_sys::get_atttype(self.table, self.number);
            let is_domain = pg_sys::get_typtype(declared) as u8 == pg_sys::TYPTYPE_DOMAIN;
            is_domain.then(|| DefaultCall::of(pg_sys::get_typdefault(declared), ours))?
        }
    }

    /// The columns that foreign keys make this one refer to.
    pub fn referenced(self) -> Vec<Self> {
        // SAFETY: each field is read as its type in `pg_constraint`. Only a foreign key has a `confkey`.
        unsafe {
            CONSTRAINTS.find(self.table, |field| {
                let numbers = |name| Vec::<i16>::from_datum(field(name)?, false);
                let (theirs, own) = (numbers(c"confkey")?, numbers(c"conkey")?);
                let place = own.iter().position(|&number| number == self.number)?;
                let table = Oid::from_datum(field(c"confrelid")?, false)?;
                Some(Self { table, number: *theirs.get(place)? })
            })
        }
    }

    /// Whether it helps to tell one row from another: a system column, or part of a unique index.
    pub fn identifies_rows(self) -> bool {
        // SAFETY: each field is read as its type in `pg_index`. An `int2vector` is stored like an array.
        let in_index = |field: &dyn Fn(&CStr) -> Option<Datum>| unsafe {
            let columns = Vec::<i16>::from_datum(field(c"indkey")?, false)?;
            let is_unique = bool::from_datum(field(c"indisunique")?, false)?;
            (is_unique && columns.contains(&self.number)).then_some(())
        };
        self.number < 0 || !INDEXES.find(self.table, in_index).is_empty()
    }

    /// The same column in the tables that this one is a partition or a child of.
    pub fn in_parents(self) -> Vec<Self> {
        // SAFETY: `inhparent` is an OID, and the name is null or a C string.
        unsafe {
            PARENTS.find(self.table, |field| {
                let table = Oid::from_datum(field(c"inhparent")?, false)?;
                let name = pg_sys::get_attname(self.table, self.number, true).as_ref()?;
                Some(Self { table, number: pg_sys::get_attnum(table, name) })
                    .filter(|column| column.number != 0)
            })
        }
    }
}

/// `argument` as a constant, if it is a literal, perhaps passed by name or cast from text. Nothing
/// else is folded, as that would run the table owner's functions.
///
/// # Safety
/// `argument` must be an argument of a call.
unsafe fn literal<'p>(argument: *mut Node) -> Option<Expr<'p>> {
    // SAFETY: each cast follows the node's tag.
    unsafe {
        match (*argument).type_ {
            NodeTag::T_Const => Some(Expr::new(argument)),
            NodeTag::T_NamedArgExpr => {
                literal((*argument.cast::<pg_sys::NamedArgExpr>()).arg.cast())
            }
            NodeTag::T_CoerceViaIO => {
                let source = literal((*argument.cast::<pg_sys::CoerceViaIO>()).arg.cast())?;
                (source.result_type() == Type(pg_sys::TEXTOID))
                    .then(|| Expr::new(pg_sys::eval_const_expressions(null_mut(), argument)))
            }
            _ => None,
        }
    }
}

impl Expr<'_> {
    /// The expression's value, if it is a constant layout. The decoder `ours` tells the layout type's OID.
    pub(super) fn constant_layout(self, ours: Function) -> Option<Layout> {
        // SAFETY: the cast follows the node's tag, and the value is read only if it is a layout.
        unsafe {
            let node = is_a(self.0, NodeTag::T_Const).then(|| &*self.0.cast::<pg_sys::Const>())?;
            let is_layout = !node.constisnull && node.consttype == ours.layout_type();
            is_layout.then(|| packed_layout(node.constvalue).unpack().ok())?
        }
    }
}

impl Function {
    /// The type of its second argument, which in each of our decoders is the layout.
    pub(super) fn layout_type(self) -> Oid {
        let (mut types, mut count) = (null_mut(), 0);
        // SAFETY: the catalog gives `count` types.
        unsafe {
            pg_sys::get_func_signature(self.0, &mut types, &mut count);
            std::slice::from_raw_parts(types, count as usize)[1]
        }
    }

    pub(super) fn is_written_in_sql(self) -> bool {
        self.language() == Some(SQL_LANGUAGE)
    }

    fn language(self) -> Option<Oid> {
        // SAFETY: this cache's one key is the OID, and its rows start with these fields.
        unsafe {
            let row = pg_sys::SearchSysCache1(SysCacheIdentifier::PROCOID as _, self.0.into());
            let language =
                (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_proc>(row.as_mut()?)).prolang;
            pg_sys::ReleaseSysCache(row);
            Some(language)
        }
    }
}

impl ByTable {
    /// Collects the results of `read` for each catalog row about `table`. `read` can look up fields by name.
    fn find<T>(
        &self,
        table: Oid,
        read: impl Fn(&dyn Fn(&CStr) -> Option<Datum>) -> Option<T>,
    ) -> Vec<T> {
        let (catalog, index) = (Oid::from_u32(self.0), Oid::from_u32(self.1));
        let (mut key, mut found) = (pg_sys::ScanKeyData::default(), Vec::new());
        // SAFETY: the key is the index's first column, and outlives the scan.
        unsafe {
            // Find columns by name, as their numbers differ between versions of PostgreSQL.
            let place = |name: &CStr| pg_sys::get_attnum(catalog, name.as_ptr());
            let (equal, compare) = (pg_sys::BTEqualStrategyNumber as _, pg_sys::F_OIDEQ.into());
            pg_sys::ScanKeyInit(&mut key, place(self.2), equal, compare, table.into());
            let rows = PgRelation::with_lock(catalog, pg_sys::AccessShareLock as _);
            let scan =
                pg_sys::systable_beginscan(rows.as_ptr(), index, true, null_mut(), 1, &mut key);
            while let row = pg_sys::systable_getnext(scan)
                && !row.is_null()
            {
                found.extend(read(&|name| {
                    let mut is_null = false;
                    let value =
                        pg_sys::heap_getattr(row, place(name).into(), rows.rd_att, &mut is_null);
                    (!is_null).then_some(value)
                }));
            }
            pg_sys::systable_endscan(scan);
        }
        found
    }
}
