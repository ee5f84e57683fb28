-- A refusal is an error that has not been raised yet. A check returns one, or NULL if all is well, and its caller
-- chooses what to do with it: a procedure raises the error, and a plan shows it as a blocker.

CREATE TYPE _snowflake.refusal AS (code text, message text, detail text, advice text);
COMMENT ON TYPE _snowflake.refusal IS 'internal: a blocker that has an SQLSTATE of its own';

CREATE FUNCTION _snowflake.raise_refusal(refusal _snowflake.refusal) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE USING ERRCODE = refusal.code, MESSAGE = refusal.message, DETAIL = refusal.detail,
        HINT = 'Nothing was changed. ' || refusal.advice;
END
$$;
COMMENT ON FUNCTION _snowflake.raise_refusal IS 'internal: raises a refusal as an error, and does nothing for NULL';
