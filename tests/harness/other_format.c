/*
 * A stand-in for a version of the library whose shared memory has another format. It makes the
 * generator's piece first, with a size and a content of the test's choice.
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/dsm.h"
#include "storage/shmem.h"

PG_MODULE_MAGIC;

static const char name[] = "snowflake_id";

/* Takes the piece's size, and the value of every byte in it. */
PG_FUNCTION_INFO_V1(in_spare_room);
Datum in_spare_room(PG_FUNCTION_ARGS)
{
	bool found;

	memset(ShmemInitStruct(name, PG_GETARG_INT32(0), &found), PG_GETARG_INT32(1), PG_GETARG_INT32(0));
	PG_RETURN_VOID();
}

/* The same, where the library puts a piece that the spare room cannot hold. */
PG_FUNCTION_INFO_V1(in_dynamic_segment);
Datum in_dynamic_segment(PG_FUNCTION_ARGS)
{
	dsm_segment *segment = dsm_create(PG_CACHE_LINE_SIZE + PG_GETARG_INT32(0), 0);
	dsm_handle handle = dsm_segment_handle(segment);
	char *start = dsm_segment_address(segment);
	FILE *file = fopen("pg_dynshmem/snowflake_id", "wb");

	if (file == NULL)
		elog(ERROR, "could not write the handle: %m");
	fwrite(&handle, sizeof handle, 1, file);
	fclose(file);
	memcpy(start, name, sizeof name);
	memset(start + PG_CACHE_LINE_SIZE, PG_GETARG_INT32(1), PG_GETARG_INT32(0));
	dsm_pin_segment(segment);
	dsm_detach(segment);
	PG_RETURN_VOID();
}
