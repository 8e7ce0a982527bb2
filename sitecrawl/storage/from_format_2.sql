-- Fills the tables of format 3 from those of format 2, which have been renamed to old_*.

INSERT INTO runs SELECT id, start, started, ended, state, counts FROM old_runs;
INSERT INTO misses SELECT url, tried FROM old_misses;

-- Format 2 left addresses out on a guess. An unfinished pass takes them up again, as they have no hint.
INSERT INTO urls
SELECT url, kind, depth, referrer, written, hops, nesting, state, reason, detail, status, redirect,
    fragment, counted, charset, change, NULL, 0, NULL, spelling
FROM old_urls ORDER BY rowid;

INSERT INTO facts SELECT name, 0, value FROM old_facts WHERE name NOT IN ('start', 'saved', 'synced', 'unfinished', 'junk');
INSERT INTO facts SELECT name, 0, coalesce(json_extract(value, '$'), 'null') FROM old_facts WHERE name = 'unfinished';
INSERT INTO facts SELECT 'rewrite', 0, iif(EXISTS (SELECT 1 FROM old_files WHERE linked != ''), 'true', 'false');

INSERT INTO captures (id, url, run, fetched, status, headers, location, media_type, content_type, charset, size,
    sha256, snapshot, errors, title, meta)
SELECT id, url, run, fetched, status, headers, location, media_type, content_type, charset, size,
    sha256, snapshot, errors, title, meta
FROM old_captures;

-- No file is dated yet, so each is hashed once.
INSERT OR IGNORE INTO files (path, url, capture, linked, size, sha256, mtime, retired)
SELECT path, captures.url, capture, linked, stored_size, stored_sha256, 0, instr(old_files.url, '#') > 0
FROM old_files JOIN captures ON id = capture ORDER BY old_files.rowid;

-- What a refresh needs has moved from the file to the capture. The first step is for the earlier versions.
UPDATE captures SET (kind, depth, traits) = (file.kind, file.depth, file.traits)
FROM old_files file WHERE file.url = captures.url AND captures.sha256 != '';

UPDATE captures SET (kind, depth, etag, last_modified, warc, links, traits) =
    (file.kind, file.depth, file.etag, file.last_modified, file.warc, file.links, file.traits)
FROM (SELECT * FROM old_files UNION ALL SELECT * FROM old_next_files) file JOIN old_captures shown ON shown.id = capture
WHERE captures.url = shown.url AND captures.id >= shown.id AND captures.sha256 = shown.sha256;

-- What a killed run got in place of a file was never accepted.
UPDATE captures SET held = 1
WHERE id > (SELECT capture FROM files WHERE files.url = captures.url AND NOT retired) AND NOT EXISTS (
    SELECT 1 FROM captures later JOIN runs ON runs.id = later.run
    WHERE later.url = captures.url AND later.id >= captures.id AND ended IS NOT NULL
);

-- Pruning left a capture with status 0 where the site still had the file, and otherwise only took the file away.
UPDATE captures SET pruned = (
    SELECT min(run) FROM captures mark WHERE mark.url = captures.url AND mark.id > captures.id AND mark.status = 0
);
DELETE FROM captures WHERE status = 0;
UPDATE captures SET pruned = (SELECT max(run) FROM captures later WHERE later.url = captures.url AND later.id > captures.id)
WHERE pruned IS NULL AND url NOT IN (SELECT url FROM files)
    AND (location IS NULL OR url NOT IN (SELECT url FROM old_redirects));

-- The redirects that the site never sent are aliases.
INSERT INTO aliases
SELECT url, 0, target, iif(permanent, 'it gave the same bytes', 'its like repeated that page') FROM old_redirects redirect
WHERE NOT EXISTS (SELECT 1 FROM captures WHERE captures.url = redirect.url AND location = target || fragment);
