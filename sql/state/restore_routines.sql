-- How a dump brings its reservation back, in both editions: as a row for the table restored. That
-- takes no right on the sequence, and can only raise it.

-- It runs as a superuser. A body of this form names its objects by OID, so the owner of the
-- extension's schema cannot rename that and put others in their place.
CREATE FUNCTION _snowflake.raise_reservation(until bigint) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN (
        SELECT pg_catalog.setval('@extschema@.snowflake_reservation'::pg_catalog.regclass, until)
        FROM @extschema@.snowflake_reservation
        WHERE until OPERATOR(pg_catalog.>) last_value
    ) IS NOT NULL;
COMMENT ON FUNCTION _snowflake.raise_reservation(bigint) IS
    'internal: raises snowflake_reservation to a time in Unix milliseconds; true if it was lower';

CREATE FUNCTION _snowflake.take_up_restored() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.raise_reservation(NEW.until);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.take_up_restored() IS 'internal: the trigger of _snowflake.restored';
