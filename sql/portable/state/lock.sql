-- The generator's lock. Any role can take an advisory lock, but LOCK in SHARE UPDATE EXCLUSIVE mode needs
-- a right, and no mode that a reader gets conflicts with it. It is a view, because VACUUM and ANALYZE
-- would take that mode on a table.

CREATE VIEW _snowflake.generator AS SELECT;
COMMENT ON VIEW _snowflake.generator IS 'internal: a call locks this while it draws an ID';
