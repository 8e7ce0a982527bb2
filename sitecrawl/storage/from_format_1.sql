-- Turns the tables of format 1 into those of format 2, as far as from_format_2.sql reads them.
-- Format 1 kept no headers and no history, so all that it holds becomes run 1.

CREATE TABLE runs AS
SELECT 1 AS id, json_extract(start.value, '$') AS start, CAST(saved.value AS REAL) AS started,
    max(CAST(saved.value AS REAL), (SELECT coalesce(max(fetched), 0) FROM files)) AS ended,
    CASE unfinished.value WHEN 'null' THEN 'done' ELSE 'interrupted' END AS state, '{}' AS counts
FROM facts start, facts saved, facts unfinished
WHERE start.name = 'start' AND saved.name = 'saved' AND unfinished.name = 'unfinished';

CREATE TABLE captures (
    id INTEGER PRIMARY KEY, url, run, fetched, status, headers, location, media_type DEFAULT '',
    content_type DEFAULT '', charset, size DEFAULT 0, sha256 DEFAULT '', snapshot, errors, title, meta DEFAULT '{}'
);

-- A file that was retired has "#" and its path after its URL. Its capture is the older one, so it goes first.
CREATE TABLE numbered AS
SELECT row_number() OVER (ORDER BY instr(url, '#') = 0, rowid) AS capture, NULL AS traits, * FROM files
ORDER BY rowid;
DROP TABLE files;
ALTER TABLE numbered RENAME TO files;

INSERT INTO captures (id, url, run, fetched, status, media_type, content_type, charset, size, sha256, title, meta)
SELECT capture, substr(url, 1, instr(url || '#', '#') - 1), 1, fetched, 200, media_type, content_type, charset,
    size, sha256, title, meta
FROM files;

INSERT INTO captures (url, run, fetched, status, location)
SELECT url, 1, started, CASE WHEN permanent THEN 301 ELSE 302 END, target || fragment FROM redirects, runs;

INSERT INTO captures (url, run, fetched, status)
SELECT url, 1, started, status FROM urls, runs WHERE why = 'not_found' AND status AND kind != 'sitemap';

CREATE TABLE next_files AS SELECT * FROM files WHERE 0;
CREATE TABLE misses (url, tried);
ALTER TABLE urls RENAME COLUMN why TO reason;
ALTER TABLE urls ADD COLUMN hint;
ALTER TABLE urls ADD COLUMN spelling;
