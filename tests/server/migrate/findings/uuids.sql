CREATE TABLE albums (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), made date);
CREATE TABLE songs (disc uuid REFERENCES albums, other_disc uuid REFERENCES albums, token uuid);
INSERT INTO albums (made) SELECT date '2024-01-01' + n FROM generate_series(1, 30) n;

-- quiet
CREATE VIEW v AS SELECT a.id, made, array_agg(disc) AS discs, a.id::text AS label, left(token::text, 8)
FROM albums a JOIN songs ON coalesce(disc, other_disc) = a.id GROUP BY a.id, token;
CREATE TABLE notes AS SELECT gen_random_uuid()::text AS body, jsonb_build_object('album_id', gen_random_uuid()) AS data FROM albums;
ALTER TABLE songs ADD CHECK (disc <> other_disc), ADD CHECK (num_nonnulls(disc, other_disc) = 1);
-- blocker: view public.v will not take the new type: CASE types
CREATE VIEW v AS SELECT CASE WHEN disc IS NULL THEN token ELSE disc END FROM songs;
-- blocker: policy own on table public.songs will not take the new type: operator does not exist: bigint = uuid
CREATE POLICY own ON songs USING (disc = current_setting('app.album')::uuid);
-- blocker: function public.dated(uuid) will not take the new type
CREATE FUNCTION dated(wanted uuid) RETURNS date BEGIN ATOMIC SELECT made FROM albums WHERE id = wanted; END;
-- blocker: index public.once will not take the new type
CREATE UNIQUE INDEX once ON songs (coalesce(disc, '00000000-0000-0000-0000-000000000000'));
-- blocker: check ordered of public.songs will not take new IDs: they do not pass it, or may sort in another order
ALTER TABLE songs ADD CONSTRAINT ordered CHECK (disc < other_disc);
-- risk: This code will fail with "operator does not exist: bigint = uuid", so change it: function public.dated(uuid).
CREATE FUNCTION dated(wanted uuid) RETURNS date LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT made FROM albums WHERE id = wanted); END';
-- risk: This code will fail with "INSERT has more expressions than target columns"
CREATE TABLE gone (key text, made date);
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO gone SELECT old.*; RETURN NULL; END';
CREATE TRIGGER keep AFTER DELETE ON albums FOR EACH ROW EXECUTE FUNCTION keep();
-- blocker: view public.v casts a key to a uuid
CREATE VIEW v AS SELECT min(id::text)::uuid FROM albums;
-- risk: so change it: function public.own().
CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.disc := current_setting(''a.b'')::uuid; RETURN NEW; END';
CREATE TRIGGER own BEFORE INSERT ON songs FOR EACH ROW EXECUTE FUNCTION own();
-- risk: so change it: function public.recent().
CREATE FUNCTION recent() RETURNS SETOF albums LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id, made FROM albums; END';
-- risk: so change it: function public.recent().
CREATE FUNCTION recent() RETURNS SETOF albums LANGUAGE sql AS 'SELECT id, made FROM albums';

-- hazard: public.audit.item looks like a reference to public.albums
CREATE TABLE audit AS SELECT upper(id::text) AS item FROM albums;
-- hazard: public.audit.link looks like a reference to public.albums
CREATE TABLE audit AS SELECT 'https://example.com/albums/' || id || '/cover' AS link FROM albums;
-- hazard: public.documents.body looks like a reference to public.albums, but has no foreign key. See the field album_id.
CREATE TABLE documents AS SELECT jsonb_build_object('album_id', id) AS body FROM albums;
-- hazard: public.documents.body looks like a reference to public.albums
CREATE TABLE documents AS SELECT json_build_array(gen_random_uuid(), id) AS body FROM albums;
-- hazard: public.shelves.picks looks like a reference to public.albums
CREATE TABLE shelves AS SELECT array_agg(id) AS picks FROM albums;
-- risk: public.plays.album_id looks like a reference to public.albums
CREATE TABLE plays (album_id uuid);
-- hazard: view public.v matches a key with text that keeps the old keys
CREATE TABLE documents (body jsonb);
CREATE VIEW v AS SELECT made FROM albums JOIN documents ON body ->> 'of' = id::text;
-- hazard: view public.v cuts a key to 8 characters
CREATE VIEW v AS SELECT left(id::text, 8) FROM albums;
-- hazard: public.songs.disc loses its default
ALTER TABLE songs ALTER disc SET DEFAULT '00000000-0000-0000-0000-000000000000';
