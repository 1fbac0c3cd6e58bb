-- What each Slack thread should show and may not show yet. A part leaves once it is final and delivered.
CREATE TABLE slack_outbox (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  session_id TEXT NOT NULL,
  key        TEXT NOT NULL,
  -- The queue that it waits in, or NULL while Slack is up to date.
  lane       TEXT,
  urgency    INTEGER NOT NULL,
  since      INTEGER NOT NULL,
  doc        TEXT NOT NULL,
  UNIQUE (session_id, key)
);
CREATE INDEX slack_outbox_in_order ON slack_outbox (session_id, lane, id) WHERE lane IS NOT NULL;
CREATE INDEX slack_outbox_by_urgency ON slack_outbox (session_id, lane, urgency) WHERE lane IS NOT NULL;
