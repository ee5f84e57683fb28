-- How a dump brings its reservation back, in both editions: the restore inserts it as a row into _snowflake.restored,
-- whose trigger passes it to raise_reservation. Unlike setval, this needs no right on the sequence and can never lower
-- the reservation. Each edition has its own raise_reservation.

CREATE FUNCTION _snowflake.take_up_restored() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM _snowflake.raise_reservation(NEW.until);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION _snowflake.take_up_restored() IS 'internal: the trigger of _snowflake.restored';
