-- The findings: what a caller should know before anything changes.

CREATE TYPE _snowflake.finding AS (
    -- 'risk', 'blocker', or 'denied' for a blocker that is a missing right.
    kind text,
    note text
);
COMMENT ON TYPE _snowflake.finding IS 'internal: something that a caller should know beforehand';

CREATE FUNCTION _snowflake.refuse_blockers(action text, findings _snowflake.finding[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    notes text;
    denied boolean;
BEGIN
    SELECT string_agg(note, chr(10)), bool_or(kind = 'denied') INTO notes, denied
    FROM unnest(findings) WHERE kind <> 'risk';
    IF notes IS NOT NULL THEN
        RAISE USING
            ERRCODE = CASE WHEN denied THEN '42501' ELSE '55000' END,
            MESSAGE = 'cannot ' || action,
            DETAIL = notes,
            HINT = 'Nothing was changed. Clear each of these, and call the procedure again.';
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_blockers IS 'internal: raises one error for all blockers';

CREATE FUNCTION _snowflake.judge(action text, findings _snowflake.finding[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    risk text;
BEGIN
    PERFORM _snowflake.refuse_blockers(action, findings);
    FOR risk IN SELECT note FROM unnest(findings) ORDER BY note COLLATE "C" LOOP
        RAISE WARNING 'risk: %', risk;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.judge IS 'internal: refuses blockers, and warns of risks';

CREATE FUNCTION _snowflake.not_owned(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'denied', format(
        '%s belongs to role %s. Call this as a role that has the rights of every owner.',
        oid::regclass, relowner::regrole)
    FROM pg_class WHERE oid = ANY (relations) AND NOT pg_has_role(relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.not_owned IS 'internal: the relations that the caller may not alter';
