//! Notices that another extension has taken over the scan of a relation.
//!
//! Such an extension may keep rows outside the heap, as TimescaleDB does with those it compresses.
//! A path that we built from the table's index or its partitions would miss them.

use pgrx::pg_sys::{self, NodeTag, Path};

use super::list;
use super::relation::Relation;

impl Relation<'_> {
    /// Whether every way to scan the relation that is on offer is one of PostgreSQL's own.
    pub(super) fn has_only_plain_scans(self) -> bool {
        // SAFETY: the planner is still working on this relation, so none of its paths has been freed.
        unsafe { self.is_scanned_plainly_by(self.rel) }
    }

    /// Whether all paths of `rel` are PostgreSQL's own scans of this relation, perhaps sorted or projected.
    ///
    /// # Safety
    /// `rel` must be a relation of the query, and none of its paths may have been freed.
    pub(super) unsafe fn is_scanned_plainly_by(self, rel: *mut pg_sys::RelOptInfo) -> bool {
        // SAFETY: both lists hold paths.
        unsafe {
            let lists = [(*rel).pathlist, (*rel).partial_pathlist];
            let mut paths = lists.into_iter().flat_map(|paths| list::pointers::<Path>(paths));
            !(*rel).pathlist.is_null() && paths.all(|path| self.is_plain_scan(path))
        }
    }

    /// # Safety
    /// `path` must be a path.
    unsafe fn is_plain_scan(self, path: *mut Path) -> bool {
        // SAFETY: each cast follows the node's tag. An `IncrementalSortPath` starts with a `SortPath`.
        unsafe {
            let input = match (*path).type_ {
                NodeTag::T_ProjectionPath => (*path.cast::<pg_sys::ProjectionPath>()).subpath,
                NodeTag::T_GatherPath => (*path.cast::<pg_sys::GatherPath>()).subpath,
                NodeTag::T_GatherMergePath => (*path.cast::<pg_sys::GatherMergePath>()).subpath,
                NodeTag::T_SortPath | NodeTag::T_IncrementalSortPath => {
                    (*path.cast::<pg_sys::SortPath>()).subpath
                }
                _ => return (*path).parent == self.rel && self.is_plain_method((*path).pathtype),
            };
            self.is_plain_scan(input)
        }
    }

    fn is_plain_method(self, method: NodeTag) -> bool {
        match method {
            NodeTag::T_Append | NodeTag::T_MergeAppend => self.has_members(),
            NodeTag::T_SeqScan
            | NodeTag::T_SampleScan
            | NodeTag::T_IndexScan
            | NodeTag::T_IndexOnlyScan
            | NodeTag::T_BitmapHeapScan
            | NodeTag::T_TidScan
            | NodeTag::T_TidRangeScan => !self.has_members(),
            _ => false,
        }
    }
}
