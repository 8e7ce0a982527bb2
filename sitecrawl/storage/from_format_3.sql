-- From format 3 to format 4.

ALTER TABLE urls ADD COLUMN original TEXT;

-- The pass before the latest. It takes the latest's place again if that is refused.
CREATE TABLE earlier_urls AS SELECT * FROM urls WHERE 0;

-- The saved URLs that a run could not compare with the site. A URL gets a row only when that changes.
CREATE TABLE unchecked (
    url TEXT NOT NULL,
    run INTEGER NOT NULL,
    reason TEXT,
    detail TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (url, run)
) WITHOUT ROWID;

-- Format 3 kept a record of each probe.
DELETE FROM urls WHERE kind IN ('made-up', 'revisit', 'anonymous');

-- It set addresses aside until their samples were drawn.
UPDATE urls SET state = 'queued', reason = NULL, detail = '' WHERE state = 'refused' AND reason = 'not_yet';

-- It told pages that add only links from those that add nothing, and gave errors and redirects a worth too.
UPDATE urls SET worth = 'nothing' WHERE worth = 'links';
UPDATE urls SET worth = NULL WHERE state != 'done';
