-- Format 2 of the manifest. docs/format.md describes each column.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    start TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL,
    state TEXT NOT NULL,
    counts TEXT NOT NULL DEFAULT '{}'
);

-- What the site answered. A URL gets a row only when its answer differs from the one before.
CREATE TABLE captures (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL,
    run INTEGER NOT NULL,
    fetched REAL NOT NULL,
    status INTEGER NOT NULL,
    headers TEXT,
    location TEXT,
    media_type TEXT NOT NULL DEFAULT '',
    content_type TEXT NOT NULL DEFAULT '',
    charset TEXT,
    size INTEGER NOT NULL DEFAULT 0,
    sha256 TEXT NOT NULL DEFAULT '',
    snapshot TEXT,
    errors TEXT,
    title TEXT,
    meta TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX captures_by_url ON captures (url);

-- The folder: its files, and the redirects that its links follow.
CREATE TABLE files (
    url TEXT NOT NULL UNIQUE,
    capture INTEGER NOT NULL,
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    depth INTEGER NOT NULL,
    etag TEXT,
    last_modified TEXT,
    warc TEXT,
    links BLOB,
    signature TEXT NOT NULL,
    stored_size INTEGER NOT NULL,
    stored_sha256 TEXT NOT NULL,
    stored_mtime INTEGER NOT NULL,
    as_served INTEGER NOT NULL,
    linked TEXT NOT NULL,
    traits TEXT
);
CREATE INDEX files_by_path ON files (lower(path));
CREATE INDEX files_as_served ON files (stored_sha256) WHERE as_served;

-- New versions of files, which wait here until their run is trusted.
CREATE TABLE next_files AS SELECT * FROM files;
CREATE UNIQUE INDEX next_files_by_url ON next_files (url);

CREATE TABLE redirects (url TEXT PRIMARY KEY, target TEXT NOT NULL, fragment TEXT, permanent INTEGER);

-- Guesses that were not there.
CREATE TABLE misses (url TEXT PRIMARY KEY, tried REAL NOT NULL) WITHOUT ROWID;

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
    signature TEXT,
    streak INTEGER,
    hint TEXT,
    spelling TEXT
);
