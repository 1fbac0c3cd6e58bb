-- Every message that the personal channel has swept or sent, without its text.
CREATE TABLE personal_messages (
  channel   TEXT NOT NULL,
  -- Both timestamps are padded, so that they sort as text.
  ts        TEXT NOT NULL,
  thread_ts TEXT NOT NULL,
  -- 'user', 'hero' or 'other'.
  author    TEXT NOT NULL,
  seen_at   INTEGER NOT NULL,
  PRIMARY KEY (channel, ts)
) WITHOUT ROWID;

CREATE TABLE personal_deliveries (
  trail       TEXT PRIMARY KEY,
  doc         TEXT NOT NULL,
  status      TEXT GENERATED ALWAYS AS (doc ->> 'status'),
  sender      TEXT GENERATED ALWAYS AS (doc ->> 'sender'),
  received_at INTEGER GENERATED ALWAYS AS (doc ->> 'receivedAt')
);
CREATE INDEX personal_deliveries_by_status ON personal_deliveries (status);
CREATE INDEX personal_deliveries_by_sender ON personal_deliveries (sender, received_at);
CREATE INDEX personal_deliveries_by_age ON personal_deliveries (received_at);

-- These sessions have no channel of their own, so the bot never posts for them.
CREATE TABLE personal_threads (
  session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
  key        TEXT NOT NULL,
  doc        TEXT NOT NULL
);
CREATE INDEX personal_threads_by_key ON personal_threads (key);

CREATE TABLE personal_outbox (
  id  INTEGER PRIMARY KEY AUTOINCREMENT,
  doc TEXT NOT NULL
);

-- A code is never given out twice, so a late answer cannot settle a later question.
CREATE TABLE personal_codes (
  code TEXT PRIMARY KEY,
  doc  TEXT NOT NULL
) WITHOUT ROWID;
