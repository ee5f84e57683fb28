CREATE TABLE albums (id serial PRIMARY KEY, title text, made date);
CREATE TABLE songs (disc integer REFERENCES albums, other_disc integer REFERENCES albums, level integer);
CREATE TABLE narrow (n integer);
CREATE TABLE wide (n bigint, entry text);
CREATE FUNCTION count_use(which integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 1';
CREATE FUNCTION chosen() RETURNS integer LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION on_songs(body text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS %L', body || '; RETURN NEW; END');
    EXECUTE 'CREATE TRIGGER fire AFTER INSERT ON songs FOR EACH ROW EXECUTE FUNCTION fire()';
END $$;

-- quiet
CREATE VIEW v AS SELECT a.id, title, count(disc)::integer, max(level) % 4 AS rest, lpad(a.id::text, 19, '0'), a.id + 1 AS next
FROM albums a JOIN songs ON disc = a.id WHERE a.id IN (1, 2) OR a.id = 7 GROUP BY a.id;
CREATE VIEW above AS SELECT to_char(id, 'FM9999999999999999999'), id::numeric * 100 AS price FROM v;
-- quiet
CREATE VIEW v AS WITH RECURSIVE up(id, path) AS (
    SELECT id, ARRAY[id] FROM albums UNION ALL SELECT disc, path || disc FROM up JOIN songs ON other_disc = id) TABLE up;
-- blocker: view public.v will not take the new type: function public.count_use(bigint) does not exist
CREATE VIEW v AS SELECT count_use(disc) FROM songs;
CREATE VIEW above AS TABLE v;
-- blocker: view public.above will not take the new type: operator does not exist: bigint[] && integer[]
CREATE VIEW v AS SELECT array_agg(id) AS ids FROM albums;
CREATE VIEW above AS SELECT ids && '{1}'::integer[] AS hit FROM v;
-- blocker: view public.v will not take the new type: recursive query
CREATE VIEW v AS WITH RECURSIVE up(id) AS (SELECT 1 UNION SELECT disc FROM up JOIN songs ON other_disc = id) TABLE up;
-- blocker: view public.v will not take the new type: function public.count_use(bigint)
CREATE SCHEMA twin;
CREATE TABLE twin.songs (disc integer REFERENCES albums);
CREATE VIEW v AS SELECT songs.disc FROM songs, narrow UNION SELECT count_use(songs.disc) FROM narrow, twin.songs;
-- blocker: view public.v will not take the new type: function public.count_use(bigint)
CREATE FUNCTION latest() RETURNS SETOF albums LANGUAGE sql AS 'TABLE albums';
CREATE VIEW v AS SELECT count_use(id) FROM latest();
-- blocker: view public.v will not take the new type: function public.count_use(bigint)
CREATE TEMP TABLE songs ();
CREATE VIEW v AS SELECT count_use("songs".disc) FROM public.songs;
-- blocker: index public.by_use will not take the new type
CREATE MATERIALIZED VIEW v AS SELECT id FROM albums WITH NO DATA;
CREATE INDEX by_use ON v (count_use(id));
-- blocker: view public.v multiplies a key
CREATE VIEW v AS SELECT number * 100 FROM (SELECT id AS number FROM albums) AS inside;
-- blocker: view public.v casts a key to an integer
CREATE VIEW v AS SELECT (SELECT max(id) FROM albums)::smallint;
-- blocker: view public.v matches a key with an integer
CREATE VIEW v AS SELECT FROM songs WHERE disc = current_setting('a.b')::integer;
-- risk: This code matches a key with an integer column, which cannot hold new IDs: view public.v.
CREATE VIEW v AS SELECT title FROM narrow JOIN albums ON n = id;

-- blocker: view public.v casts a key to an integer
CREATE VIEW v AS SELECT id::text::integer FROM albums;
-- blocker: view public.v casts a key to an integer
CREATE VIEW v AS SELECT (to_jsonb(a) ->> 'id')::integer, (to_jsonb(s) ->> 'level')::smallint FROM albums a, songs s;
-- quiet
CREATE VIEW v AS SELECT (to_jsonb(s) ->> 'level')::integer FROM songs s;
-- risk: This code compares a key with 1000000, which every new ID exceeds: check early of public.albums.
ALTER TABLE albums ADD CONSTRAINT early CHECK (title <> 'early' OR id < 1000000);

-- hazard: function public.number(text,bigint) cuts a key to 6 characters
CREATE FUNCTION number(prefix text, n bigint) RETURNS text LANGUAGE sql AS 'SELECT prefix || lpad(n::text, 6, ''0'')';
CREATE VIEW v AS SELECT number('A', id) FROM albums;
-- hazard: function public.fire() cuts a key to 6 characters
SELECT on_songs('DECLARE k bigint; t text; BEGIN INSERT INTO albums DEFAULT VALUES RETURNING id INTO k; t := lpad(k::text, 6)');
-- hazard: view public.v cuts a key to 8 characters, though an ID has up to 19
CREATE VIEW v AS SELECT 'INV-' || lpad(id::text, 8, '0') FROM albums;
-- hazard: view public.v cuts a key to 8 characters
CREATE VIEW v AS SELECT to_char(id, 'FM00000000') FROM albums;
-- hazard: view public.v cuts a key to 6 characters
CREATE VIEW v AS SELECT right('000000' || disc, 6) FROM songs;
-- hazard: view public.v cuts a key to 10 characters
CREATE VIEW v AS SELECT id::varchar(10), id::varchar(255) AS whole FROM albums;
-- hazard: view public.above takes a key modulo a number
CREATE VIEW v AS SELECT id AS number FROM albums;
CREATE VIEW above AS SELECT number % 4 FROM v;
-- hazard: index public.by_queue takes a key modulo a number
CREATE INDEX by_queue ON albums (mod(id, 4));
-- hazard: function public.fire() cuts a key to 5 characters
SELECT on_songs('BEGIN INSERT INTO wide (entry) VALUES (LPAD(NEW.disc::text, 5, ''0''))');

-- blocker: policy own on table public.songs matches a key with an integer
CREATE POLICY own ON songs USING (disc = current_setting('app.disc')::integer);
-- blocker: policy own on table public.songs matches a key with an integer
CREATE POLICY own ON songs USING (disc = ANY (current_setting('app.discs')::integer[]));
-- blocker: policy own on table public.songs matches a key with an integer
CREATE POLICY own ON songs WITH CHECK (chosen() = disc);
-- blocker: policy own on table public.wide will not take the new type
CREATE POLICY own ON wide USING (EXISTS (SELECT FROM songs WHERE count_use(disc) = wide.n));
-- quiet
CREATE POLICY own ON songs USING (disc = current_setting('a.b')::bigint AND level = current_setting('a.c')::integer AND disc > -1);
-- blocker: the default of public.songs.disc sets a key from an integer
ALTER TABLE songs ALTER disc SET DEFAULT current_setting('a.b')::integer;
-- quiet
ALTER TABLE songs ALTER disc SET DEFAULT 1;
-- blocker: rule copied on table public.songs casts a key to an integer
CREATE RULE copied AS ON INSERT TO songs DO ALSO INSERT INTO narrow VALUES (NEW.disc);
-- blocker: trigger used on table public.songs will not take the new type
CREATE TRIGGER used BEFORE UPDATE ON songs FOR EACH ROW WHEN (count_use(NEW.disc) > OLD.level)
    EXECUTE FUNCTION suppress_redundant_updates_trigger();

-- blocker: index public.scaled will not take new IDs: bigint out of range
CREATE INDEX scaled ON albums ((id * 100));
-- blocker: index public.spans will not take the new type: function int4range(bigint, bigint) does not exist
ALTER TABLE songs ADD CONSTRAINT spans EXCLUDE USING gist (int4range(disc, other_disc) WITH &&);
-- blocker: check small of public.albums will not take new IDs
ALTER TABLE albums ADD CONSTRAINT small CHECK (id BETWEEN 1 AND 999999);
-- blocker: check short of public.songs will not take new IDs
ALTER TABLE songs ADD CONSTRAINT short CHECK (length(disc::text) < 10);
-- blocker: statistics object public.uses will not take the new type
CREATE STATISTICS uses ON (count_use(disc)), level FROM songs;
-- quiet
ALTER TABLE albums ADD CHECK (id > 0), ADD CHECK (title <> 'x' OR id IS NOT NULL);
ALTER TABLE songs ADD CHECK (disc < other_disc), ADD CHECK (disc <> other_disc), ADD CHECK (disc IN (1, 2) OR level = 0);
CREATE UNIQUE INDEX ON songs (least(disc, other_disc), greatest(disc, other_disc)) WHERE disc > 5;

-- risk: This code will fail with "function count_use(bigint) does not exist", so change it: function public.fire().
SELECT on_songs('BEGIN IF TG_OP = ''INSERT'' THEN PERFORM count_use(NEW.disc); END IF');
-- risk: This code casts a key to an integer, and will fail on new IDs, so use bigint there: function public.fire().
SELECT on_songs('DECLARE d INTEGER := new."disc"; BEGIN NULL');
-- risk: This code casts a key to an integer
SELECT on_songs('BEGIN INSERT INTO narrow VALUES (NEW.disc)');
-- risk: This code casts a key to an integer
SELECT on_songs('DECLARE t text; n int; BEGIN INSERT INTO "public".Albums DEFAULT VALUES RETURNING title, id INTO STRICT t, n');
-- risk: This code casts a key to an integer
SELECT on_songs('DECLARE n int; BEGIN FOR n IN SELECT id FROM albums LOOP NULL; END LOOP');
-- risk: This code casts a key to an integer
SELECT on_songs('BEGIN NEW."level" := NEW.disc');
-- risk: This code sets a key from an integer
SELECT on_songs('BEGIN NEW.disc = current_setting(''a.b'')::int');
-- risk: This code cuts a key to 12 characters, though an ID has up to 19, and will fail
ALTER TABLE songs ADD code varchar(12);
SELECT on_songs('BEGIN NEW.code := ''S-'' || NEW.disc');
-- risk: This code casts a key to an integer
SELECT on_songs('BEGIN INSERT INTO narrow VALUES ((to_jsonb(NEW) ->> ''disc'')::int)');
-- risk: This code casts a key to an integer
SELECT on_songs('DECLARE n int; BEGIN INSERT INTO albums DEFAULT VALUES; n := lastval()');
-- risk: This code will fail with "function count_use(bigint) does not exist"
SELECT on_songs('DECLARE k albums.id%TYPE; BEGIN RAISE NOTICE ''%'', count_use(k)');
-- risk: This code will fail with "function note(bigint) does not exist"
CREATE PROCEDURE note(integer) LANGUAGE sql AS '';
SELECT on_songs('BEGIN CALL note(NEW.disc)');
-- risk: This code casts a key to an integer
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO narrow SELECT id FROM added; RETURN NULL; END';
CREATE TRIGGER audit AFTER INSERT ON albums REFERENCING NEW TABLE AS added EXECUTE FUNCTION audit();
-- risk: This code casts a key to an integer
CREATE VIEW v AS TABLE albums;
CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS 'DECLARE n int := NEW.id; BEGIN RETURN NEW; END';
CREATE TRIGGER edit INSTEAD OF UPDATE ON v FOR EACH ROW EXECUTE FUNCTION edit();
-- risk: so use bigint there: function public.each(), function public.last(), function public.pairs().
CREATE FUNCTION last() RETURNS integer LANGUAGE sql AS 'SELECT max(id) FROM albums';
CREATE FUNCTION each() RETURNS integer[] LANGUAGE sql AS 'SELECT array_agg(id) FROM albums';
CREATE TYPE pair AS (n integer, name text);
CREATE FUNCTION pairs() RETURNS SETOF pair LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id, title FROM albums; END';
-- quiet
SELECT on_songs('BEGIN INSERT INTO wide VALUES (NEW.disc, ''it''''s; -- fine''); PERFORM count_use(NEW.level); -- not NEW.disc
    NULL');
-- quiet
SELECT on_songs('DECLARE n int; k albums.id%TYPE; BEGIN SELECT count(*), max(id) INTO n, k FROM albums WHERE id = NEW.disc');
-- quiet
SELECT on_songs('BEGIN PERFORM broken_already(NEW.disc)');
-- risk: This code matches a key with an integer, and will fail on new IDs, so use bigint there: function public.known(integer).
CREATE FUNCTION known(wanted integer) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN EXISTS (SELECT FROM albums WHERE id = wanted); END';
-- risk: This code sets a key from an integer
CREATE PROCEDURE sing(integer) LANGUAGE sql AS 'INSERT INTO songs (disc) VALUES ($1)';
-- risk: so change it: function public.first(), function public.second().
CREATE FUNCTION first() RETURNS bigint LANGUAGE sql AS 'SELECT sum(count_use(id)) FROM albums';
CREATE FUNCTION second() RETURNS bigint LANGUAGE sql AS 'SELECT sum(count_use(disc)) FROM public.songs';
-- risk: This code casts a key to an integer
CREATE FUNCTION ids() RETURNS TABLE (name text, n integer) LANGUAGE sql AS 'SELECT title, id FROM albums';
-- quiet
CREATE FUNCTION label(a albums) RETURNS albums LANGUAGE sql AS 'SELECT ROW(a.id, upper(a.title), a.made)::albums';
CREATE VIEW labelled AS SELECT (label(albums)).* FROM albums;

-- risk: trigger own on table public.albums sets public.albums.id itself
CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN SELECT 7 INTO NEW.id; RETURN NEW; END';
CREATE TRIGGER own BEFORE INSERT ON albums FOR EACH ROW EXECUTE FUNCTION own();
-- quiet
CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.id = 7 THEN NEW.made := now(); END IF; RETURN NEW; END';
CREATE TRIGGER own BEFORE INSERT ON albums FOR EACH ROW EXECUTE FUNCTION own();
-- risk: public.albums.id had no default
ALTER TABLE albums ALTER id DROP DEFAULT;
-- risk: Sequence public.albums_id_seq steps by 50
ALTER SEQUENCE albums_id_seq INCREMENT 50;
-- risk: Function public.fire() uses sequence public.albums_id_seq
SELECT on_songs('BEGIN PERFORM currval(''albums_id_seq'')');
-- quiet
SELECT on_songs('BEGIN INSERT INTO albums DEFAULT VALUES; PERFORM lastval()');
-- risk: Negative keys in public.albums.id (such as -2000000000) cannot be decoded
INSERT INTO albums VALUES (2147483647), (-2000000000);
-- risk: public.year_end is computed anew, and its stored rows are discarded.
CREATE MATERIALIZED VIEW year_end AS SELECT id FROM albums;
-- risk: Django finds no new row of public.albums while the model has an AutoField
CREATE TABLE django_migrations ();
