CREATE TABLE journal (
  seq        INTEGER PRIMARY KEY AUTOINCREMENT,
  at         INTEGER NOT NULL,
  session_id TEXT,
  kind       TEXT NOT NULL,
  via        TEXT NOT NULL,
  actor      TEXT NOT NULL,
  trail      TEXT,
  body_hash  TEXT NOT NULL,
  hash       TEXT NOT NULL,
  -- The event as JSON. Retention sets it to NULL; the chain covers body_hash, and so stays whole.
  body       TEXT
);
CREATE INDEX journal_by_session ON journal (session_id, seq);
CREATE INDEX journal_by_kind ON journal (kind, seq);
CREATE INDEX journal_by_actor ON journal (actor, seq);
CREATE INDEX journal_by_trail ON journal (trail, seq) WHERE trail IS NOT NULL;
CREATE INDEX journal_by_time ON journal (at);
CREATE INDEX journal_kept_output ON journal (session_id, seq) WHERE kind = 'output' AND body IS NOT NULL;

CREATE TABLE sessions (
  id           TEXT PRIMARY KEY,
  doc          TEXT NOT NULL,
  -- The trail of the command that started it, so that a repeated command starts no second one.
  trail        TEXT UNIQUE,
  output_bytes INTEGER NOT NULL DEFAULT 0,
  state        TEXT GENERATED ALWAYS AS (doc ->> 'state'),
  channel      TEXT GENERATED ALWAYS AS (doc ->> 'channel'),
  thread_ts    TEXT GENERATED ALWAYS AS (doc ->> 'threadTs')
);
CREATE INDEX sessions_by_state ON sessions (state);
CREATE INDEX sessions_by_thread ON sessions (channel, thread_ts);

CREATE TABLE inputs (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  session_id TEXT NOT NULL REFERENCES sessions (id),
  trail      TEXT UNIQUE,
  status     TEXT NOT NULL,
  -- Holds the unredacted text, so it is emptied once the input is settled.
  doc        TEXT
);
CREATE INDEX inputs_waiting ON inputs (session_id, id) WHERE doc IS NOT NULL;

CREATE TABLE requests (
  session_id TEXT NOT NULL REFERENCES sessions (id),
  id         TEXT NOT NULL,
  status     TEXT NOT NULL,
  doc        TEXT NOT NULL,
  UNIQUE (session_id, id)
);
CREATE INDEX requests_open ON requests (session_id) WHERE status <> 'closed';

-- How far each reader has come: runtimes' checkpoints, and the journal's readers.
CREATE TABLE cursors (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
