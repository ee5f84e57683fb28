-- In both editions, an update waits until no online migration of 1.1.0 is under way.
--
-- An online migration of 1.1.0 is recorded by a function of its table's owner, which takes the table's
-- row type. Only the helpers that began the migration can be trusted to end it.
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
