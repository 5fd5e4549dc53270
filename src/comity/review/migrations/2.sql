-- Format 2: the language of feedback, and the review queue. New times are seconds since 1970.

ALTER TABLE suggestion ADD COLUMN language TEXT;
CREATE INDEX score_by_suggestion ON score (suggestion);

CREATE TABLE setting (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE model (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL UNIQUE,  -- A mode, a path, or for a learned model the name of its folder.
    created REAL NOT NULL,
    creator TEXT,
    report TEXT  -- JSON. Only a learned model has one.
);

-- The last row names the model in use.
CREATE TABLE switch (
    number INTEGER PRIMARY KEY,
    model INTEGER NOT NULL,
    administrator TEXT,  -- Null where the server was started with another model.
    time REAL NOT NULL
);

CREATE TABLE worker (id TEXT PRIMARY KEY, model INTEGER NOT NULL, seen REAL NOT NULL) WITHOUT ROWID;

-- Every comment that was sent. The last four columns are set only while a queued comment's text is kept.
CREATE TABLE item (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    received REAL NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('allowed', 'open', 'kept', 'removed', 'expired')),
    queue TEXT NOT NULL CHECK (queue IN ('moderation', 'support')),
    rank REAL NOT NULL,  -- Minus the urgency, so that one ascending index has the order of the queue.
    band INTEGER NOT NULL,  -- Comments of about the same urgency have the same band.
    chance REAL NOT NULL,  -- Of being queued.
    decision INTEGER,
    model INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    labels TEXT NOT NULL,  -- JSON.
    scores TEXT NOT NULL,  -- JSON.
    action TEXT NOT NULL,
    rule TEXT,
    language TEXT,
    unmeasured_language TEXT,
    author TEXT,
    channel TEXT,
    url TEXT,
    reply_to_author TEXT,
    reply_to TEXT,
    text TEXT
);
CREATE INDEX open_by_rank ON item (rank) WHERE status = 'open';
CREATE INDEX open_by_queue_and_rank ON item (queue, rank) WHERE status = 'open';
CREATE INDEX open_by_queue ON item (queue) WHERE status = 'open';
CREATE INDEX item_by_author ON item (author) WHERE author IS NOT NULL;
CREATE INDEX text_by_age ON item (received) WHERE text IS NOT NULL;

-- Rows are only ever added, so their numbers serve as the feed's cursor.
CREATE TABLE decision (
    number INTEGER PRIMARY KEY,
    item INTEGER NOT NULL REFERENCES item,
    choice TEXT NOT NULL CHECK (choice IN ('keep', 'remove', 'undo')),
    labels TEXT NOT NULL,  -- JSON.
    moderator TEXT NOT NULL,
    time REAL NOT NULL
);

CREATE TABLE hold (
    item INTEGER PRIMARY KEY REFERENCES item,
    moderator TEXT NOT NULL,
    session TEXT NOT NULL,
    until REAL NOT NULL
);

CREATE TABLE skip (
    item INTEGER NOT NULL REFERENCES item,
    moderator TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (item, moderator, session)
) WITHOUT ROWID;

-- The triggers keep the next four tables up to date, so that the overview never reads the items.

CREATE TABLE tally (
    facet TEXT NOT NULL,  -- day, label, language or channel.
    name TEXT NOT NULL,
    comments INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    PRIMARY KEY (facet, name)
) WITHOUT ROWID;
CREATE INDEX tally_by_size ON tally (facet, flagged, comments);

CREATE TABLE total (
    queue TEXT NOT NULL,
    status TEXT NOT NULL,
    comments INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    PRIMARY KEY (queue, status)
) WITHOUT ROWID;

-- The support queue counts in neither of these two.
CREATE TABLE author (
    name TEXT PRIMARY KEY,
    comments INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    kept INTEGER NOT NULL DEFAULT 0,
    removed INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX author_by_removed ON author (removed) WHERE removed > 0;

CREATE TABLE stratum (
    model INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    band INTEGER NOT NULL,
    chance REAL NOT NULL,
    comments INTEGER NOT NULL,
    kept INTEGER NOT NULL DEFAULT 0,
    removed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (model, flagged, band, chance)
) WITHOUT ROWID;

CREATE TRIGGER count_item AFTER INSERT ON item BEGIN
    INSERT INTO tally
    SELECT *, 1, NEW.flagged FROM (
        SELECT 'day', date(NEW.received, 'unixepoch')
        UNION ALL SELECT 'language', coalesce(NEW.language, '')
        UNION ALL SELECT 'channel', coalesce(NEW.channel, '')
        UNION ALL SELECT 'label', value FROM json_each(NEW.labels)
    ) WHERE true
    ON CONFLICT (facet, name) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    INSERT INTO total VALUES (NEW.queue, NEW.status, 1, NEW.flagged)
    ON CONFLICT (queue, status) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    INSERT INTO author (name, comments, flagged)
    SELECT NEW.author, 1, NEW.flagged WHERE NEW.author IS NOT NULL AND NEW.queue = 'moderation'
    ON CONFLICT (name) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    INSERT INTO stratum (model, flagged, band, chance, comments)
    SELECT NEW.model, NEW.flagged, NEW.band, NEW.chance, 1 WHERE NEW.queue = 'moderation'
    ON CONFLICT (model, flagged, band, chance) DO UPDATE SET comments = comments + 1;
END;

CREATE TRIGGER count_status AFTER UPDATE OF status ON item WHEN NEW.status != OLD.status BEGIN
    UPDATE total SET comments = comments - 1, flagged = flagged - OLD.flagged
    WHERE (queue, status) = (OLD.queue, OLD.status);

    INSERT INTO total VALUES (NEW.queue, NEW.status, 1, NEW.flagged)
    ON CONFLICT (queue, status) DO UPDATE SET comments = comments + 1, flagged = flagged + NEW.flagged;

    UPDATE author SET
        kept = kept + (NEW.status = 'kept') - (OLD.status = 'kept'),
        removed = removed + (NEW.status = 'removed') - (OLD.status = 'removed')
    WHERE name = NEW.author AND NEW.queue = 'moderation';

    UPDATE stratum SET
        kept = kept + (NEW.status = 'kept') - (OLD.status = 'kept'),
        removed = removed + (NEW.status = 'removed') - (OLD.status = 'removed')
    WHERE (model, flagged, band, chance) = (NEW.model, NEW.flagged, NEW.band, NEW.chance)
        AND NEW.queue = 'moderation';

    DELETE FROM hold WHERE item = NEW.number;
    DELETE FROM skip WHERE item = NEW.number;
END;
