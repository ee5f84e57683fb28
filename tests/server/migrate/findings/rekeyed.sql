CREATE TABLE albums (id bigint PRIMARY KEY DEFAULT snowflake_id(), made date);
CREATE TABLE songs (disc bigint REFERENCES albums, other_disc bigint REFERENCES albums);
INSERT INTO albums SELECT n, date '2024-01-01' - n FROM generate_series(1, 30) n;
INSERT INTO songs VALUES (1, 2);

-- quiet
CREATE VIEW v AS SELECT id, made FROM albums JOIN songs ON disc = id WHERE id > 0 AND other_disc <> 0;
CREATE TABLE notes AS SELECT id::text AS body, jsonb_build_object('count', id) AS data FROM albums;
-- hazard: policy own on table public.songs names an old key
CREATE POLICY own ON songs USING (disc <> 1);
-- hazard: view public.v names an old key
CREATE VIEW v AS SELECT made FROM albums WHERE id IN (1, 2);
-- hazard: view public.v names an old key
CREATE VIEW v AS SELECT made FROM albums WHERE id < 10;
-- hazard: view public.v names an old key
CREATE VIEW v AS SELECT CASE id WHEN 1 THEN 'first' END FROM albums;
-- hazard: function public.sing() names an old key
CREATE FUNCTION sing() RETURNS void LANGUAGE sql AS 'INSERT INTO songs VALUES (1, NULL)';
-- hazard: view public.v takes a key modulo a number
CREATE VIEW v AS SELECT id % 4 FROM albums;
-- hazard: public.notes.album_id looks like a reference to public.albums
CREATE TABLE notes AS SELECT id::text AS album_id FROM albums;
-- hazard: public.notes.data looks like a reference to public.albums, but has no foreign key. See the field albumId.
CREATE TABLE notes AS SELECT jsonb_build_object('albumId', id) AS data FROM albums;
-- blocker: ordered of public.songs
ALTER TABLE songs ADD CONSTRAINT ordered CHECK (disc < other_disc);
-- blocker: index public.scaled will not take new IDs
CREATE INDEX scaled ON albums ((id * 100));
-- blocker: view public.v casts a key to an integer
CREATE VIEW v AS SELECT id::integer FROM albums;
