-- Format 1: the scores that callers suggested through Perspective's route.

CREATE TABLE suggestion (
    id INTEGER PRIMARY KEY,
    received TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    text TEXT NOT NULL,
    community_id TEXT,
    client_token TEXT
);

CREATE TABLE score (
    suggestion INTEGER NOT NULL REFERENCES suggestion ON DELETE CASCADE,
    label TEXT NOT NULL,
    value REAL NOT NULL,
    span_start INTEGER,  -- In code points. Both are null for the whole text.
    span_end INTEGER
);
