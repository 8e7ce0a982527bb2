-- From format 4 to format 5. `migrations.py` then makes the parts from the runs.

-- Each part of a site has a ledger of its own. The one that there is belongs to part 1.
ALTER TABLE urls RENAME TO old_urls;
CREATE TABLE urls (
    url TEXT NOT NULL,
    kind TEXT NOT NULL,
    depth INTEGER NOT NULL,
    referrer TEXT,
    written TEXT,
    hops INTEGER,
    nesting INTEGER,
    state TEXT NOT NULL,
    reason TEXT,
    detail TEXT,
    status INTEGER,
    redirect TEXT,
    fragment TEXT,
    counted INTEGER,
    charset TEXT,
    change TEXT,
    worth TEXT,
    sampled INTEGER,
    hint TEXT,
    spelling TEXT,
    original TEXT,
    words TEXT,
    part INTEGER NOT NULL,
    UNIQUE (url, part)
);
INSERT INTO urls SELECT *, NULL, 1 FROM old_urls ORDER BY rowid;
DROP TABLE old_urls;
ALTER TABLE earlier_urls ADD COLUMN words TEXT;
ALTER TABLE earlier_urls ADD COLUMN part INTEGER NOT NULL DEFAULT 1;

-- What a run was imported from.
ALTER TABLE runs ADD COLUMN source TEXT;

-- A URL's captures are ordered by when each was last seen. They keep their order, even if the clock went back.
ALTER TABLE captures ADD COLUMN seen REAL NOT NULL DEFAULT 0;
UPDATE captures SET seen = (
    SELECT max(fetched) FROM captures earlier WHERE earlier.url = captures.url AND earlier.id <= captures.id
);
DROP INDEX captures_by_url;
CREATE INDEX captures_by_url ON captures (url, seen);

-- A capture whose run was discarded belongs to the first that is left.
UPDATE captures SET run = (SELECT min(id) FROM runs) WHERE run < (SELECT min(id) FROM runs);
