/* The benchmark's yardsticks inside the server. */
#include "postgres.h"

#include <stdatomic.h>
#include <time.h>

#include "fmgr.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(floor_call);
PG_FUNCTION_INFO_V1(time_call);

/* The least that any such generator must do: one reading of the clock, one compare-and-swap. */
Datum
floor_call(PG_FUNCTION_ARGS)
{
	static _Atomic int64 word;
	struct timespec now;
	int64		last;
	int64		next;

	clock_gettime(CLOCK_REALTIME, &now);
	last = atomic_load(&word);
	do
		next = Max(last + 1, (int64) now.tv_nsec);
	while (!atomic_compare_exchange_strong(&word, &last, next));
	PG_RETURN_INT64(next);
}

/* The nanoseconds of one call of a function, which may take one OID or integer. */
Datum
time_call(PG_FUNCTION_ARGS)
{
	FmgrInfo	function;
	struct timespec start;
	struct timespec end;

	LOCAL_FCINFO(call, 1);

	fmgr_info(PG_GETARG_OID(0), &function);
	InitFunctionCallInfoData(*call, &function, function.fn_nargs, InvalidOid, NULL, NULL);
	call->args[0].value = PG_GETARG_DATUM(1);
	call->args[0].isnull = false;

	clock_gettime(CLOCK_MONOTONIC, &start);
	(void) FunctionCallInvoke(call);
	clock_gettime(CLOCK_MONOTONIC, &end);
	PG_RETURN_INT64((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}
