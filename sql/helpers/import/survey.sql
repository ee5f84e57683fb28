-- Spares a statement with many different times a look into the table for each. Once it has looked often, it "surveys"
-- the keys of a whole span of time, in the order of the index. The survey is about one "block": the first IDs of the
-- transaction's first stretch (see lanes.sql). Each tick in which a key lies in that block gets a row in the temporary
-- table of runs.sql. So any tick of the span that has no row there, and none in a setting, has the whole block free.
--
-- The first survey comes after 128 looks. The span then grows after every 64, by a number of keys that takes less long
-- than they did. A few rows for a huge table therefore cost little more than with no survey. The span also stays near
-- the statement's times, because reading a partition locks it.

CREATE TYPE _snowflake.survey AS (
    -- A survey holds only for the statement that has made it. See run_tag.
    tag bigint,
    looks bigint,
    -- These are in the milliseconds of _snowflake.millisecond. Every time of the span would pass check_past.
    earliest_look bigint,
    latest_look bigint,
    span_start bigint,
    span_end bigint,
    epoch bigint,
    unit bigint,
    width bigint,
    -- How far the block starts from its tick's first ID, and how many IDs of the block follow that start.
    block_start bigint,
    block_rest bigint
);
COMMENT ON TYPE _snowflake.survey IS 'internal: a span of time in which a block of each tick is known to be free';

CREATE FUNCTION _snowflake.survey_setting(table_name regclass) RETURNS text
    LANGUAGE sql STABLE
    RETURN '_snowflake.survey_'::text || table_name::oid::bigint::text;
COMMENT ON FUNCTION _snowflake.survey_setting IS 'internal: the setting that holds a table''s survey';

CREATE FUNCTION _snowflake.first_id_at(survey _snowflake.survey, millisecond bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (millisecond - survey.epoch) / survey.unit * survey.width;
COMMENT ON FUNCTION _snowflake.first_id_at IS 'internal: the first ID of the tick that holds a millisecond';

-- NULL unless this statement has surveyed the millisecond.
CREATE FUNCTION _snowflake.surveyed_tick(survey _snowflake.survey, table_name regclass, millisecond bigint)
    RETURNS bigint
    LANGUAGE sql STABLE
    RETURN CASE WHEN millisecond BETWEEN survey.span_start AND survey.span_end
            AND survey.tag = _snowflake.run_tag(table_name, 0)
        THEN millisecond - (millisecond - survey.epoch) % survey.unit END;
COMMENT ON FUNCTION _snowflake.surveyed_tick IS 'internal: the millisecond at which a surveyed tick starts';

-- Reads at most `budget` keys, going from one ID towards another, and notes the ticks whose block holds one. Returns
-- the millisecond of the tick in which it had to stop, or NULL if it has read all.
CREATE FUNCTION _snowflake.survey_keys(
    import _snowflake.import, survey _snowflake.survey, from_id bigint, to_id bigint, path text,
    budget bigint DEFAULT 4096
) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS (
        SELECT survey.epoch + id / survey.width * survey.unit AS millisecond, id % survey.width AS place
        FROM _snowflake.keys_between(import, from_id, to_id, budget, path) AS id
    )
    SELECT CASE WHEN count(*) < budget THEN NULL WHEN from_id < to_id THEN max(millisecond) ELSE min(millisecond) END
    FROM keys, _snowflake.note_ticks(import.table_id,
        ARRAY(SELECT DISTINCT millisecond FROM keys WHERE place - survey.block_start BETWEEN 0 AND survey.block_rest))
$$;
COMMENT ON FUNCTION _snowflake.survey_keys IS 'internal: surveys in one direction';

-- Counts a look into the table for the tick that starts at `millisecond`, and widens the survey if that is due.
CREATE FUNCTION _snowflake.count_look(import _snowflake.import, millisecond bigint, path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    setting CONSTANT text := _snowflake.survey_setting(import.table_id);
    survey _snowflake.survey := _snowflake.setting(setting)::_snowflake.survey;
    lifetime record;
    spread bigint;
    goal bigint;
BEGIN
    IF survey.tag IS DISTINCT FROM _snowflake.run_tag(import.table_id, 0) THEN
        survey := NULL;
        survey.tag := _snowflake.run_tag(import.table_id, 0);
    END IF;
    survey.looks := coalesce(survey.looks, 0) + 1;
    survey.earliest_look := least(survey.earliest_look, millisecond);
    survey.latest_look := greatest(survey.latest_look, millisecond);
    IF survey.looks >= 128 AND survey.looks % 64 = 0 AND _snowflake.gets_run_table() THEN
        lifetime := _snowflake.layout_info(import.layout);
        IF survey.width IS NULL THEN
            PERFORM set_config('_snowflake.has_surveyed', 'on', true);
            survey.epoch := _snowflake.millisecond(lifetime.starts_at);
            survey.unit := _snowflake.millisecond(_snowflake.time_of(import.width, import.layout)) - survey.epoch;
            survey.width := import.width;
            survey.block_start := lower(import.stretches[1]);
            survey.block_rest := least(upper(import.stretches[1]) - survey.block_start, 256) - 1;
            survey.span_start := millisecond;
            survey.span_end := millisecond - 1;
        END IF;
        -- Times that come in order will go on in their direction, so there the span reaches as far again.
        spread := survey.latest_look - survey.earliest_look;
        goal := least(
            survey.latest_look + survey.unit + CASE millisecond WHEN survey.latest_look THEN spread ELSE 0 END,
            _snowflake.millisecond(least(_snowflake.latest_past(), lifetime.ends_at))) - 1;
        IF survey.span_end < goal THEN
            survey.span_end := coalesce(_snowflake.survey_keys(import, survey,
                _snowflake.first_id_at(survey, survey.span_end + 1),
                _snowflake.first_id_at(survey, goal) + (survey.width - 1), path) - 1, goal);
        END IF;
        goal := greatest(survey.epoch,
            survey.earliest_look - CASE millisecond WHEN survey.earliest_look THEN spread ELSE 0 END);
        IF _snowflake.first_id_at(survey, survey.span_start) > _snowflake.first_id_at(survey, goal) THEN
            survey.span_start := coalesce(_snowflake.survey_keys(import, survey,
                _snowflake.first_id_at(survey, survey.span_start) - 1,
                _snowflake.first_id_at(survey, goal), path) + survey.unit, goal - (goal - survey.epoch) % survey.unit);
        END IF;
    END IF;
    PERFORM set_config(setting, survey::text, true);
END
$$;
COMMENT ON FUNCTION _snowflake.count_look IS 'internal: surveys a table once a statement has looked into it often';

-- Draws an ID for a surveyed time with no look into the table, or else gives NULL. This may run for every row, so it
-- has no SET clause, and every name has its schema.
CREATE FUNCTION _snowflake.draw_surveyed(table_name regclass, wanted bigint) RETURNS bigint
    LANGUAGE plpgsql
AS $$
DECLARE
    survey CONSTANT _snowflake.survey := _snowflake.setting(_snowflake.survey_setting(table_name))::_snowflake.survey;
    tick CONSTANT bigint := _snowflake.surveyed_tick(survey, table_name, wanted);
    setting CONSTANT pg_catalog.text := _snowflake.run_setting(tick);
    held pg_catalog.text := _snowflake.setting(setting);
    first_id bigint;
    last_id bigint;
    tag bigint;
BEGIN
    IF tick IS NULL OR _snowflake.is_run_of(held, table_name, tick) THEN
        RETURN _snowflake.draw_from(held, setting, table_name, tick);
    -- Any role can forge the settings, so this must not rest on them. See gets_run_table.
    ELSIF _snowflake.owner_of('pg_temp.snowflake_id_at_runs') OPERATOR(pg_catalog.<>) current_user THEN
        RETURN NULL;
    END IF;

    -- The run goes straight into the temporary table, because most such times have no second row.
    first_id := _snowflake.first_id_at(survey, tick) OPERATOR(pg_catalog.+) survey.block_start;
    last_id := first_id OPERATOR(pg_catalog.+) survey.block_rest;
    tag := _snowflake.run_tag(table_name, tick);
    INSERT INTO pg_temp.snowflake_id_at_runs VALUES (first_id, tag, last_id, table_name, tick, 1, 0)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN first_id;
    END IF;
    held := pg_catalog.set_config(setting, _snowflake.swap_run(held, table_name, tick), true);
    RETURN _snowflake.draw_from(held, setting, table_name, tick);
END
$$;
COMMENT ON FUNCTION _snowflake.draw_surveyed IS 'internal: snowflake_id_at for a surveyed time, or NULL';
