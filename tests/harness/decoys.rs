//! Objects that a role with the right to create in `public` could put in the way of our names.

use crate::conn::Conn;

/// Plants functions, operators and views that would be a better match than PostgreSQL's own for many
/// a name. Each raises an error when it runs.
pub const DECOYS: &str = r#"DO $$
DECLARE
    trap CONSTANT text := $t$LANGUAGE plpgsql AS 'BEGIN RAISE ''a decoy ran''; END'$t$;
    types CONSTANT text[] := '{text, name, oid, regclass, int, bigint, numeric}';
    a text; b text; name text;
BEGIN
    SET LOCAL search_path = pg_catalog;
    FOREACH a IN ARRAY types LOOP
        FOREACH b IN ARRAY types LOOP
            EXECUTE format('CREATE FUNCTION public.trap(%s, %s) RETURNS boolean %s', a, b, trap);
            FOREACH name IN ARRAY '{=, <>, >, <, >=, +, *, ||, ~~, !~~}'::text[] LOOP
                EXECUTE format('CREATE OPERATOR public.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = public.trap)', name, a, b);
            END LOOP;
            FOREACH name IN ARRAY '{format, setval, starts_with, string_agg, pg_extension_config_dump}'::text[] LOOP
                EXECUTE format('CREATE FUNCTION public.%s(%s, %s) RETURNS text %s', name, a, b, trap);
            END LOOP;
            EXECUTE format('CREATE FUNCTION public.format(text, %s, %s) RETURNS text %s', a, b, trap);
            EXECUTE format('CREATE FUNCTION public.concat(%s, text, %s) RETURNS text %s', a, b, trap);
        END LOOP;
    END LOOP;
    FOREACH name IN ARRAY '{pg_proc, pg_depend, pg_extension, pg_class, pg_namespace}'::text[] LOOP
        EXECUTE format('CREATE VIEW public.%I AS SELECT public.trap(1, 1)', name);
    END LOOP;
END $$"#;

/// The objects of ours that depend on a function or an operator which `role` has put there.
pub fn bound_to_role(conn: &mut Conn, role: &str) -> String {
    conn.text(&format!(
        "SET LOCAL search_path = pg_catalog;
         SELECT ours, theirs
         FROM pg_depend d
         JOIN pg_shdepend s ON (s.classid, s.objid) = (d.refclassid, d.refobjid),
             pg_describe_object(d.classid, d.objid, 0) AS ours,
             pg_describe_object(d.refclassid, d.refobjid, 0) AS theirs
         WHERE s.refobjid = '{role}'::regrole AND s.deptype = 'o' AND d.deptype = 'n'
             AND s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
             AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
             AND ours LIKE '%snowflake%' AND theirs NOT LIKE '%snowflake%'"
    ))
}
