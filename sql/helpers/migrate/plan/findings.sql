-- The findings: what a caller should know before anything changes.

CREATE TYPE _snowflake.finding AS (
    -- 'blocker', 'hazard' or 'risk', or one of two internal kinds. 'denied' is a blocker caused by a missing privilege.
    -- 'shared' is a risk that said_once has yet to merge with the same risk for other tables.
    kind text,
    note text
);
COMMENT ON TYPE _snowflake.finding IS 'internal: something that a caller should know beforehand';

-- A hazard's six-digit code hashes only `about`, so that it stays the same from plan to plan even if the note changes.
CREATE FUNCTION _snowflake.hazard(about text, note text) RETURNS _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT 'hazard', _snowflake.digest(about, 6) || ': ' || note $$;
COMMENT ON FUNCTION _snowflake.hazard IS 'internal: a hazard, with the code that accepts it';

CREATE FUNCTION _snowflake.accepted_hazards() RETURNS text[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    codes CONSTANT text[] := array_remove(regexp_split_to_array(
        lower(coalesce(current_setting('snowflake_migration.accept', true), '')), '[[:space:],"]+'), '');
    other CONSTANT text := (SELECT min(code) FROM unnest(codes) AS code WHERE code COLLATE "C" !~ '^[0-9a-f]{6}$');
BEGIN
    IF other IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L in snowflake_migration.accept is not the code of a hazard', left(other, 100)),
            DETAIL = 'Each hazard is accepted by its own code, which its note gives. No word accepts all.',
            HINT = 'Run such as SET snowflake_migration.accept = ''3fa9c1, 77b0e2''.';
    END IF;
    RETURN codes;
END
$$;
COMMENT ON FUNCTION _snowflake.accepted_hazards IS 'internal: the codes that this connection has accepted';

-- `sentence` has one %s, where said_once later lists the subjects of all findings that have the same sentence.
CREATE FUNCTION _snowflake.shared_risk(sentence text, subject text) RETURNS _snowflake.finding
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$ SELECT 'shared', ARRAY[sentence, subject]::text $$;
COMMENT ON FUNCTION _snowflake.shared_risk IS 'internal: a risk that many tables may have';

CREATE FUNCTION _snowflake.said_once(findings _snowflake.finding[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM unnest(findings) WHERE kind <> 'shared'
    UNION
    SELECT 'risk', format(parts[1], _snowflake.some_of(array_agg(parts[2])))
    FROM (SELECT note::text[] FROM unnest(findings) WHERE kind = 'shared') AS shared(parts) GROUP BY parts[1]
$$;
COMMENT ON FUNCTION _snowflake.said_once IS 'internal: findings without repeats, and with one line for each shared risk';

CREATE FUNCTION _snowflake.obstacles(findings _snowflake.finding[], remembered text[] DEFAULT '{}')
    RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT f.* FROM _snowflake.accepted_hazards() AS accepted, unnest(findings) f
    WHERE kind IN ('blocker', 'denied') OR kind = 'hazard' AND left(note, 6) <> ALL (accepted || remembered)
$$;
COMMENT ON FUNCTION _snowflake.obstacles IS 'internal: the blockers, and the hazards that are not accepted';

CREATE FUNCTION _snowflake.refuse_blockers(action text, findings _snowflake.finding[], remembered text[] DEFAULT '{}')
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    notes text;
    denied boolean;
    codes text;
BEGIN
    SELECT string_agg(CASE kind WHEN 'hazard' THEN 'hazard ' ELSE '' END || note, chr(10) ORDER BY kind = 'hazard', note),
        bool_or(kind = 'denied'), string_agg(left(note, 6), ', ' ORDER BY note) FILTER (WHERE kind = 'hazard')
    INTO notes, denied, codes FROM _snowflake.obstacles(findings, remembered);
    IF notes IS NOT NULL THEN
        RAISE USING
            ERRCODE = CASE WHEN denied THEN '42501' ELSE '55000' END,
            MESSAGE = 'cannot ' || action,
            DETAIL = notes,
            HINT = concat('Nothing was changed. Clear each of these, and try again.',
                ' To go on with a hazard as it is, first put its code in SET snowflake_migration.accept = '
                || quote_literal(codes) || '.');
    END IF;
END
$$;
COMMENT ON FUNCTION _snowflake.refuse_blockers IS 'internal: raises one error for all obstacles';

CREATE FUNCTION _snowflake.judge(action text, findings _snowflake.finding[], remembered text[] DEFAULT '{}')
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    said text;
BEGIN
    PERFORM _snowflake.refuse_blockers(action, findings, remembered);
    FOR said IN SELECT note FROM _snowflake.plan_rows(findings, NULL) LOOP
        RAISE WARNING '%', said;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _snowflake.judge IS 'internal: refuses obstacles, and warns of the other findings';

CREATE FUNCTION _snowflake.not_owned(relations regclass[]) RETURNS SETOF _snowflake.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'denied', format(
        '%s belongs to role %s. Call this as a role that has the rights of every owner.',
        oid::regclass, relowner::regrole)
    FROM pg_class WHERE oid = ANY (relations) AND NOT pg_has_role(relowner, 'USAGE')
$$;
COMMENT ON FUNCTION _snowflake.not_owned IS 'internal: the relations that the caller may not alter';
