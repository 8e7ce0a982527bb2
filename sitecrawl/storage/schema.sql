-- Format 3 of the manifest, which from_format_3.sql brings up to date. docs/format.md describes each column.

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    start TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL,
    state TEXT NOT NULL,
    counts TEXT NOT NULL DEFAULT '{}'
);

-- What each run knew. A name gets a row only when its value differs from the one before.
CREATE TABLE facts (name TEXT NOT NULL, run INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, run));

-- What the site answered. A URL gets a row only when its answer differs from the one before.
CREATE TABLE captures (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL,
    run INTEGER NOT NULL,
    fetched REAL NOT NULL,
    status INTEGER NOT NULL,
    location TEXT,
    media_type TEXT NOT NULL DEFAULT '',
    size INTEGER NOT NULL DEFAULT 0,
    sha256 TEXT NOT NULL DEFAULT '',
    snapshot TEXT,
    held INTEGER NOT NULL DEFAULT 0,
    pruned INTEGER,
    content_type TEXT NOT NULL DEFAULT '',
    charset TEXT,
    kind TEXT NOT NULL DEFAULT 'link',
    depth INTEGER NOT NULL DEFAULT 1,
    etag TEXT,
    last_modified TEXT,
    warc TEXT,
    added BLOB,
    traits TEXT,
    title TEXT,
    meta TEXT NOT NULL DEFAULT '{}',
    errors TEXT,
    headers TEXT,
    links BLOB
);
CREATE INDEX captures_by_url ON captures (url);

-- Addresses that stand for another, one by one and by rule.
CREATE TABLE aliases (
    url TEXT NOT NULL,
    run INTEGER NOT NULL,
    target TEXT NOT NULL,
    evidence TEXT NOT NULL,
    PRIMARY KEY (url, run)
) WITHOUT ROWID;
CREATE TABLE alias_rules (
    part TEXT NOT NULL,
    pattern TEXT NOT NULL,
    evidence TEXT NOT NULL,
    run INTEGER NOT NULL,
    UNIQUE (part, pattern)
);

-- The folder.
CREATE TABLE files (
    path TEXT NOT NULL,
    url TEXT NOT NULL,
    capture INTEGER NOT NULL,
    linked TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    mtime INTEGER NOT NULL,
    replacing TEXT,
    retired INTEGER NOT NULL
);
CREATE UNIQUE INDEX files_by_path ON files (lower(path));
CREATE INDEX files_by_url ON files (url);

-- Guesses that were not there.
CREATE TABLE misses (url TEXT PRIMARY KEY, tried REAL NOT NULL) WITHOUT ROWID;

-- What the last finished pass left out as junk or as a trap.
CREATE TABLE unasked (url TEXT PRIMARY KEY) WITHOUT ROWID;

-- The latest pass.
CREATE TABLE urls (
    url TEXT NOT NULL UNIQUE,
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
    spelling TEXT
);
