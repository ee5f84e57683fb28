/*
 * A stand-in for an extension that keeps rows outside the heap, as TimescaleDB does with those that
 * it compresses. The further rows of public.orders lie in outside.public_orders, which has the same
 * columns. Only this library's scan reads both, so any other path loses rows.
 *
 * Extensions take over in different ways, and the setting outside.way picks one of them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

typedef enum
{
	LAST,						/* replaces a table's paths after it has called earlier hooks */
	FIRST,						/* replaces them before it calls earlier hooks */
	SORTING,					/* replaces only the paths that do a query's ORDER BY */
	SEQUENTIAL					/* leaves only a sequential scan of the heap, as a hint would */
} Way;

static const struct config_enum_entry ways[] = {
	{"last", LAST, false},
	{"first", FIRST, false},
	{"sorting", SORTING, false},
	{"sequential", SEQUENTIAL, false},
	{NULL, 0, false}
};

static int	way = LAST;
static set_rel_pathlist_hook_type earlier_scan_hook;
static create_upper_paths_hook_type earlier_upper_hook;

/* Reads one table after another. */
typedef struct
{
	CustomScanState base;
	List	   *tables;
	int			next;
	Relation	table;			/* NULL between tables */
	TableScanDesc scan;
	TupleTableSlot *row;
} OutsideState;

static Oid
outside_of(Oid table)
{
	Oid			schema = get_namespace_oid("outside", true);
	char	   *own_schema = get_namespace_name(get_rel_namespace(table));

	return get_relname_relid(psprintf("%s_%s", own_schema, get_rel_name(table)), schema);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	OutsideState *state = (OutsideState *) node;
	Oid			top = RelationGetRelid(node->ss.ss_currentRelation);
	ListCell   *cell;

	foreach(cell, find_all_inheritors(top, AccessShareLock, NULL))
	{
		Oid			table = lfirst_oid(cell);

		if (get_rel_relkind(table) == RELKIND_RELATION)
			state->tables = lappend_oid(state->tables, table);
		if (OidIsValid(outside_of(table)))
			state->tables = lappend_oid(state->tables, outside_of(table));
	}
}

static void
close_table(CustomScanState *node)
{
	OutsideState *state = (OutsideState *) node;

	if (state->table == NULL)
		return;
	ExecDropSingleTupleTableSlot(state->row);
	table_endscan(state->scan);
	table_close(state->table, NoLock);
	state->table = NULL;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	OutsideState *state = (OutsideState *) node;

	while (state->table != NULL || state->next < list_length(state->tables))
	{
		if (state->table == NULL)
		{
			state->table = table_open(list_nth_oid(state->tables, state->next++), AccessShareLock);
			state->scan = table_beginscan(state->table, node->ps.state->es_snapshot, 0, NULL);
			state->row = table_slot_create(state->table, NULL);
		}
		if (table_scan_getnextslot(state->scan, ForwardScanDirection, state->row))
			return ExecCopySlot(node->ss_ScanTupleSlot, state->row);
		close_table(&state->base);
	}
	return ExecClearTuple(node->ss_ScanTupleSlot);
}

static bool
recheck_row(ScanState *node, TupleTableSlot *row)
{
	return true;
}

static TupleTableSlot *
run_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
restart_scan(CustomScanState *node)
{
	close_table(node);
	((OutsideState *) node)->next = 0;
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Outside",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = run_scan,
	.EndCustomScan = close_table,
	.ReScanCustomScan = restart_scan
};

static Node *
create_state(CustomScan *plan)
{
	OutsideState *state = palloc0(sizeof(OutsideState));

	NodeSetTag(state, T_CustomScanState);
	state->base.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods plan_methods = {
	.CustomName = "Outside",
	.CreateCustomScanState = create_state
};

static Plan *
create_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
			List *inputs)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->methods = &plan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Outside",
	.PlanCustomPath = create_scan
};

/* It is costly, so that a path which goes round it wins. */
static Path *
create_path(PlannerInfo *root, RelOptInfo *rel)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->path.rows = rel->rows;
	path->path.total_cost = 1000;
	path->methods = &path_methods;
	return &path->path;
}

static bool
has_rows_outside(PlannerInfo *root, RelOptInfo *rel)
{
	return root->parse->commandType == CMD_SELECT && IS_SIMPLE_REL(rel) &&
		rel->rtekind == RTE_RELATION && !IS_DUMMY_REL(rel) &&
		OidIsValid(outside_of(root->simple_rte_array[rel->relid]->relid));
}

static void
leave_only(RelOptInfo *rel, Path *path)
{
	rel->pathlist = list_make1(path);
	rel->partial_pathlist = NIL;
}

static void
replace_scans(PlannerInfo *root, RelOptInfo *rel)
{
	if (!has_rows_outside(root, rel))
		return;
	if (way == SEQUENTIAL)
		leave_only(rel, create_seqscan_path(root, rel, rel->lateral_relids, 0));
	else
		leave_only(rel, create_path(root, rel));

	/* PostgreSQL itself would go to the partitions for these joins, and in a query of one table. */
	rel->consider_partitionwise_join = false;
	if (bms_membership(root->all_baserels) == BMS_SINGLETON)
		rel->boundinfo = NULL;
}

static void
scan_hook(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *entry)
{
	if (way == FIRST)
		replace_scans(root, rel);
	if (earlier_scan_hook)
		earlier_scan_hook(root, rel, number, entry);
	if (way == LAST || way == SEQUENTIAL)
		replace_scans(root, rel);
}

static void
upper_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	if (way == SORTING && stage == UPPERREL_ORDERED && has_rows_outside(root, input))
	{
		Path	   *scan = create_path(root, input);

		leave_only(output, (Path *) create_sort_path(root, output, scan, root->sort_pathkeys, -1));
	}
	if (earlier_upper_hook)
		earlier_upper_hook(root, stage, input, output, extra);
}

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	DefineCustomEnumVariable("outside.way", "How scans are replaced.", NULL, &way, LAST, ways,
							 PGC_USERSET, 0, NULL, NULL, NULL);
	RegisterCustomScanMethods(&plan_methods);
	earlier_scan_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = scan_hook;
	earlier_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_hook;
}
