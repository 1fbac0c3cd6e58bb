CREATE TABLE schedules (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

-- What each session has used on each day. `cost_usd` is NULL where the vendor names no cost.
CREATE TABLE usage (
  day TEXT NOT NULL,
  session_id TEXT NOT NULL,
  repo TEXT NOT NULL,
  user TEXT NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  cost_usd REAL,
  PRIMARY KEY (day, session_id)
);
CREATE INDEX usage_by_session ON usage (session_id);

-- By session, the running totals that `usage` has counted so far.
CREATE TABLE usage_totals (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

-- Until now only the totals were kept. They count for the session's last active day.
INSERT INTO usage_totals SELECT id, doc -> 'usage' FROM sessions WHERE doc ->> 'usage' IS NOT NULL;
INSERT INTO usage
SELECT date(doc ->> 'activeAt' / 1000, 'unixepoch', 'localtime'), id, doc ->> 'repo', doc ->> 'owner',
       coalesce(doc ->> '$.usage.inputTokens', 0), coalesce(doc ->> '$.usage.outputTokens', 0), doc ->> '$.usage.costUsd'
FROM sessions WHERE doc ->> 'usage' IS NOT NULL;

-- By name, the channels that watches read, and by watch, what it has started lately.
CREATE TABLE slack_watched_channels (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE slack_watches (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE INDEX sessions_with_parents ON sessions (id) WHERE doc ->> 'parentId' IS NOT NULL;
