-- In 1.1.0 these functions are bound to helpers that the update drops. This frees them until text.sql replaces them.

CREATE OR REPLACE FUNCTION @extschema@.snowflake_to_text(id bigint, alphabet text DEFAULT 'base32') RETURNS text
    LANGUAGE sql RETURN NULL::text;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_from_text(text text, alphabet text DEFAULT 'base32') RETURNS bigint
    LANGUAGE sql RETURN NULL::bigint;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_try_from_text(text text, alphabet text DEFAULT 'base32') RETURNS bigint
    LANGUAGE sql RETURN NULL::bigint;
