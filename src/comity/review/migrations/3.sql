-- Format 3: floods, runs of messages, search, moves between queues, models by checksum, and the outbox.

-- A flood is one author's like comments. Its first stands for it, and the copies share that one's status.
ALTER TABLE item ADD COLUMN copy_of INTEGER REFERENCES item;
ALTER TABLE item ADD COLUMN count INTEGER NOT NULL DEFAULT 1;  -- Of the comment and its copies.
ALTER TABLE item ADD COLUMN run TEXT;  -- JSON: the ids of the earlier messages that it was flagged with.
-- These two are erased with the text.
ALTER TABLE item ADD COLUMN run_text TEXT;  -- Those messages and this one, as they were read together.
ALTER TABLE item ADD COLUMN words TEXT;  -- The text as it is searched, where that is not the text itself.

UPDATE item SET words = search_words(text) WHERE search_words(text) != text;

DROP INDEX open_by_rank;
DROP INDEX open_by_queue_and_rank;
DROP INDEX open_by_queue;
CREATE INDEX open_by_rank ON item (rank) WHERE status = 'open' AND copy_of IS NULL;
CREATE INDEX open_by_queue_and_rank ON item (queue, rank) WHERE status = 'open' AND copy_of IS NULL;
CREATE INDEX open_by_queue ON item (queue) WHERE status = 'open' AND copy_of IS NULL;
CREATE INDEX open_by_author ON item (author, channel) WHERE status = 'open' AND copy_of IS NULL;
CREATE INDEX item_by_decision ON item (decision) WHERE decision IS NOT NULL AND copy_of IS NULL;
CREATE INDEX copy_by_first ON item (copy_of) WHERE copy_of IS NOT NULL;

ALTER TABLE decision ADD COLUMN session TEXT NOT NULL DEFAULT '';
ALTER TABLE decision ADD COLUMN queue TEXT NOT NULL DEFAULT 'moderation';  -- The comment may be moved later.
UPDATE decision SET queue = 'support' WHERE item IN (SELECT number FROM item WHERE queue = 'support');

-- A skip outlasts another moderator's decision, so that undoing the one is never taken for undoing the other.
ALTER TABLE skip ADD COLUMN time REAL NOT NULL DEFAULT 0;
UPDATE skip SET time = strftime('%s');

-- The labels that moderators have added. Decisions after the cursor `since` say whether one applies.
CREATE TABLE label (name TEXT NOT NULL UNIQUE COLLATE NOCASE, since INTEGER NOT NULL);

-- Search

-- Filters are indexed as tags beside the words, so that any mix of them is one look-up. Hex makes a tag one token.
CREATE VIEW searchable AS
SELECT
    number,
    coalesce(words, text) AS words,
    printf(
        '%s %s %s %s',
        hex('status=' || status), hex('queue=' || queue), hex('author=' || author), hex('channel=' || channel)
    ) AS tags
FROM item WHERE copy_of IS NULL;

-- It holds no copy of the texts. New comments are added to it a batch at a time, which is faster than a trigger.
CREATE VIRTUAL TABLE search USING fts5 (
    words, tags, content = '', tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
INSERT INTO search (rowid, words, tags) SELECT * FROM searchable;

CREATE TRIGGER unindex_item BEFORE UPDATE OF status, queue, author, text, words ON item BEGIN
    INSERT INTO search (search, rowid, words, tags) SELECT 'delete', * FROM searchable WHERE number = OLD.number;
END;

CREATE TRIGGER reindex_item AFTER UPDATE OF status, queue, author, text, words ON item BEGIN
    INSERT INTO search (rowid, words, tags) SELECT * FROM searchable WHERE number = NEW.number;
END;

-- Counts. Copies are left out of the strata, since one decision on a flood is one observation.

ALTER TABLE total ADD COLUMN copies INTEGER NOT NULL DEFAULT 0;

DROP TRIGGER count_item;
CREATE TRIGGER count_item AFTER INSERT ON item BEGIN
    INSERT INTO tally
    SELECT *, 1, NEW.flagged FROM (
        SELECT 'day', date(NEW.received, 'unixepoch')
        UNION ALL SELECT 'language', coalesce(NEW.language, '')
        UNION ALL SELECT 'channel', coalesce(NEW.channel, '')
        UNION ALL SELECT 'label', value FROM json_each(NEW.labels)
    ) WHERE true
    ON CONFLICT (facet, name) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    INSERT INTO total VALUES (NEW.queue, NEW.status, 1, NEW.flagged, NEW.copy_of IS NOT NULL)
    ON CONFLICT (queue, status) DO UPDATE SET
        comments = comments + 1, flagged = flagged + NEW.flagged, copies = copies + excluded.copies;

    INSERT INTO author (name, comments, flagged)
    SELECT NEW.author, 1, NEW.flagged WHERE NEW.author IS NOT NULL AND NEW.queue = 'moderation'
    ON CONFLICT (name) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    INSERT INTO stratum (model, flagged, band, chance, comments)
    SELECT NEW.model, NEW.flagged, NEW.band, NEW.chance, 1 WHERE NEW.queue = 'moderation' AND NEW.copy_of IS NULL
    ON CONFLICT (model, flagged, band, chance) DO UPDATE SET comments = comments + 1;

    UPDATE item SET count = count + 1 WHERE number = NEW.copy_of;
END;

-- Takes the comment out of each count as it was, and puts it in as it is.
DROP TRIGGER count_status;
CREATE TRIGGER recount_item AFTER UPDATE OF status, queue ON item
WHEN (NEW.status, NEW.queue) != (OLD.status, OLD.queue) BEGIN
    UPDATE total SET
        comments = comments - 1, flagged = flagged - OLD.flagged, copies = copies - (OLD.copy_of IS NOT NULL)
    WHERE (queue, status) = (OLD.queue, OLD.status);

    INSERT INTO total VALUES (NEW.queue, NEW.status, 1, NEW.flagged, NEW.copy_of IS NOT NULL)
    ON CONFLICT (queue, status) DO UPDATE SET
        comments = comments + 1, flagged = flagged + NEW.flagged, copies = copies + excluded.copies;

    UPDATE author SET
        comments = comments - 1, flagged = flagged - OLD.flagged,
        kept = kept - (OLD.status = 'kept'), removed = removed - (OLD.status = 'removed')
    WHERE name = OLD.author AND OLD.queue = 'moderation';

    INSERT INTO author
    SELECT NEW.author, 1, NEW.flagged, NEW.status = 'kept', NEW.status = 'removed'
    WHERE NEW.author IS NOT NULL AND NEW.queue = 'moderation'
    ON CONFLICT (name) DO UPDATE SET
        comments = comments + 1, flagged = flagged + NEW.flagged,
        kept = kept + excluded.kept, removed = removed + excluded.removed;

    UPDATE stratum SET
        comments = comments - 1, kept = kept - (OLD.status = 'kept'), removed = removed - (OLD.status = 'removed')
    WHERE (model, flagged, band, chance) = (OLD.model, OLD.flagged, OLD.band, OLD.chance)
        AND OLD.queue = 'moderation' AND OLD.copy_of IS NULL;

    INSERT INTO stratum
    SELECT NEW.model, NEW.flagged, NEW.band, NEW.chance, 1, NEW.status = 'kept', NEW.status = 'removed'
    WHERE NEW.queue = 'moderation' AND NEW.copy_of IS NULL
    ON CONFLICT (model, flagged, band, chance) DO UPDATE SET
        comments = comments + 1, kept = kept + excluded.kept, removed = removed + excluded.removed;

    DELETE FROM hold WHERE item = NEW.number;
END;

-- Models

ALTER TABLE model RENAME TO model_in_format_2;
CREATE TABLE model (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,  -- A mode, a path, or for a learned model the name of its folder.
    created REAL NOT NULL,
    creator TEXT,
    report TEXT,  -- JSON. Only a learned model has one.
    checksum TEXT,  -- A source has a row for each that it has had. Null until a folder of format 2 is next used.
    base INTEGER,  -- The model that a learned one started from.
    pinned INTEGER NOT NULL DEFAULT 0  -- Whether it was given as `--model`, and so is never deleted.
);
INSERT INTO model (number, source, created, creator, report) SELECT * FROM model_in_format_2;
DROP TABLE model_in_format_2;

-- Format 2 was written by one release only, so its bundled model is known.
UPDATE model SET checksum = '173be7af6fae' WHERE source IN ('fast', 'balanced', 'accurate');

UPDATE model SET base = (
    SELECT switch.model FROM switch WHERE administrator IS NULL AND time <= model.created
    ORDER BY switch.number DESC LIMIT 1
) WHERE report IS NOT NULL;

UPDATE model SET pinned = 1 WHERE report IS NOT NULL
AND EXISTS (SELECT * FROM model AS given WHERE given.report IS NULL AND instr(given.source, model.source));

-- A worker is alive for as long as it holds the lock on a file that is named after its id.
DROP TABLE worker;
CREATE TABLE worker (id TEXT PRIMARY KEY, model INTEGER NOT NULL) WITHOUT ROWID;

-- The server's state

-- What is wrong now, for the overview.
CREATE TABLE notice (name TEXT PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID;

-- Actions and alerts, sent or still to be sent.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,  -- A platform's name, or `alert`.
    id TEXT NOT NULL,  -- The comment's.
    created REAL NOT NULL,
    due REAL,  -- When to try next. Null once it has been sent or given up.
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,  -- Why the last attempt failed.
    UNIQUE (destination, id)
);
CREATE INDEX outbox_by_due ON outbox (destination, due) WHERE due IS NOT NULL;
CREATE INDEX outbox_failures ON outbox (number) WHERE error IS NOT NULL;

-- Format 2 could leave pieces of erased texts in the file. This has the next erasure or expiry scrub it.
INSERT INTO setting SELECT 'erased', 1 WHERE EXISTS (SELECT * FROM item);
