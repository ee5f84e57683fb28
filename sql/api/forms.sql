-- The forms that an ID takes outside its table: encrypted, as text, as a UUID or a ULID, and as a shard's number.

CREATE FUNCTION @extschema@.snowflake_encrypt(id bigint, key bytea) RETURNS bigint
    AS 'MODULE_PATHNAME', 'encrypt_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_encrypt(bigint, bytea) IS
    'an ID that shows neither time nor order, by FF1 with an AES key';

CREATE FUNCTION @extschema@.snowflake_decrypt(id bigint, key bytea) RETURNS bigint
    AS 'MODULE_PATHNAME', 'decrypt_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_decrypt(bigint, bytea) IS
    'the inverse of snowflake_encrypt';

CREATE FUNCTION @extschema@.snowflake_to_text(id bigint, alphabet text DEFAULT 'base32') RETURNS text
    AS 'MODULE_PATHNAME', 'to_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_to_text(bigint, text) IS
    'an ID in base32 or base62, of fixed width';

CREATE FUNCTION @extschema@.snowflake_from_text(text text, alphabet text DEFAULT 'base32')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_from_text(text, text) IS 'the inverse of snowflake_to_text';

CREATE FUNCTION @extschema@.snowflake_try_from_text(text text, alphabet text DEFAULT 'base32')
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'try_from_text_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_try_from_text(text, text) IS
    'snowflake_from_text, but NULL for text that is no ID';

CREATE FUNCTION @extschema@.snowflake_to_uuid(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS uuid
    AS 'MODULE_PATHNAME', 'to_uuid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@._snowflake_time_support;
COMMENT ON FUNCTION @extschema@.snowflake_to_uuid(bigint, @extschema@.snowflake_layout) IS
    'an ID as a UUIDv7 of the same time';

CREATE FUNCTION @extschema@.snowflake_from_uuid(
    uuid uuid, layout @extschema@.snowflake_layout DEFAULT 'twitter'
)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_uuid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_from_uuid(uuid, @extschema@.snowflake_layout) IS
    'the inverse of snowflake_to_uuid';

CREATE FUNCTION @extschema@.snowflake_to_ulid(
    id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter'
) RETURNS text
    AS 'MODULE_PATHNAME', 'to_ulid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT @extschema@._snowflake_time_support;
COMMENT ON FUNCTION @extschema@.snowflake_to_ulid(bigint, @extschema@.snowflake_layout) IS
    'an ID as a ULID of the same time';

CREATE FUNCTION @extschema@.snowflake_from_ulid(
    ulid text, layout @extschema@.snowflake_layout DEFAULT 'twitter'
)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'from_ulid_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_from_ulid(text, @extschema@.snowflake_layout) IS
    'the inverse of snowflake_to_ulid';

CREATE FUNCTION @extschema@.snowflake_shard(id bigint, shards integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'shard_wrapper' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_shard(bigint, integer) IS
    'an ID''s shard, from 0, by jump consistent hash';
