-- The names of the preset layouts, for both editions. A test compares them with the engine's id/layout/presets.rs. Add
-- a new name at the end, because portable/api/layout_fields.sql finds a preset's fields by its position here.

CREATE FUNCTION _snowflake.preset_names() RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '{twitter,discord,instagram,sonyflake,mastodon,pgedge,js53,daily,tsid,sonyflake2}'::text[];
COMMENT ON FUNCTION _snowflake.preset_names() IS 'internal: the names of the presets';
