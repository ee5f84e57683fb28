-- In both editions, refuses an update during an online migration that release 1.1.0 began: only that release's helpers
-- can be trusted to finish it, and the update would drop them. Such a migration shows as a function snowflake_online_<8
-- hex digits>, which belongs to the table's owner and takes the table's row type.
DO $$
DECLARE
    tables CONSTANT text := (
        SELECT string_agg(c.oid::regclass::text, ', ' ORDER BY c.oid::regclass::text)
        FROM pg_proc JOIN pg_class c ON reltype = proargtypes[0]
        WHERE proname ~ '^snowflake_online_[0-9a-f]{8}$' AND pg_has_role(proowner, relowner, 'USAGE')
            AND relpersistence <> 't');
BEGIN
    IF tables IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot update snowflake_id while an online migration is under way',
            DETAIL = format('These tables are being migrated: %s.', tables),
            HINT = 'Nothing was changed. Finish each migration with snowflake_online_plan, or take it '
                'back with snowflake_online_undo. Then update again.';
    END IF;
END
$$;
