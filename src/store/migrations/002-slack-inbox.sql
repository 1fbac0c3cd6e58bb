-- Slack messages, stored before they are acknowledged. A timestamp has a fixed width, so it sorts as text.
CREATE TABLE slack_inbox (
  channel     TEXT NOT NULL,
  ts          TEXT NOT NULL,
  thread_ts   TEXT NOT NULL,
  received_at INTEGER NOT NULL,
  edited      INTEGER NOT NULL DEFAULT 0,
  -- Holds the unredacted text, so it is emptied once the message is processed.
  doc         TEXT,
  PRIMARY KEY (channel, ts)
);
CREATE INDEX slack_inbox_waiting ON slack_inbox (channel, thread_ts, ts) WHERE doc IS NOT NULL;
CREATE INDEX slack_inbox_by_age ON slack_inbox (received_at) WHERE doc IS NULL;

CREATE TABLE slack_threads (
  channel        TEXT NOT NULL,
  thread_ts      TEXT NOT NULL,
  -- The thread was read back from Slack up to here. Live events never move it.
  read_through   TEXT NOT NULL DEFAULT '',
  -- Messages up to here were processed, and their rows removed.
  pruned_through TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (channel, thread_ts)
) WITHOUT ROWID;
