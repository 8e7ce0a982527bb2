-- Fills the tables of format 2 from those of format 1, which have been renamed to old_*.
-- Format 1 kept no headers and no history, so all that it holds becomes run 1.

INSERT INTO facts SELECT name, value FROM old_facts;

INSERT INTO runs (id, start, started, ended, state)
SELECT 1, json_extract(start.value, '$'), saved.value,
    max(CAST(saved.value AS REAL), (SELECT coalesce(max(fetched), 0) FROM old_files)),
    CASE unfinished.value WHEN 'null' THEN 'done' ELSE 'interrupted' END
FROM old_facts start, old_facts saved, old_facts unfinished
WHERE start.name = 'start' AND saved.name = 'saved' AND unfinished.name = 'unfinished';

-- A file that was retired has "#" and its path after its URL. Its capture is the older one, so it goes first.
CREATE TEMP TABLE numbered AS
SELECT row_number() OVER (ORDER BY instr(url, '#') = 0, rowid) AS id, rowid AS place, * FROM old_files;

INSERT INTO captures (id, url, run, fetched, status, media_type, content_type, charset, size, sha256, title, meta)
SELECT id, substr(url, 1, instr(url || '#', '#') - 1), 1, fetched, 200, media_type, content_type, charset, size,
    sha256, title, meta
FROM numbered;

INSERT INTO files (url, capture, path, kind, depth, etag, last_modified, warc, links, signature, stored_size,
    stored_sha256, stored_mtime, as_served, linked)
SELECT url, id, path, kind, depth, etag, last_modified, warc, links, signature, stored_size,
    stored_sha256, stored_mtime, stored_sha256 = sha256, linked
FROM numbered ORDER BY place;

DROP TABLE numbered;

INSERT INTO redirects SELECT url, target, fragment, permanent FROM old_redirects;

INSERT INTO captures (url, run, fetched, status, location)
SELECT url, 1, started, CASE WHEN permanent THEN 301 ELSE 302 END, target || fragment FROM old_redirects, runs;

INSERT INTO captures (url, run, fetched, status)
SELECT url, 1, started, status FROM old_urls, runs WHERE why = 'not_found' AND status AND kind != 'sitemap';

INSERT INTO urls (url, kind, depth, referrer, written, hops, nesting, state, reason, detail, status, redirect,
    fragment, counted, charset, change, signature, streak)
SELECT url, kind, depth, referrer, written, hops, nesting, state, why, detail, status, redirect,
    fragment, counted, charset, change, signature, streak
FROM old_urls ORDER BY rowid;
