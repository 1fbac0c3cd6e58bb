-- In documents, `trail` is now `traceId`. A quote inside a JSON string is escaped, so only keys match.
UPDATE inputs SET doc = replace(doc, '"trail":', '"traceId":');
UPDATE requests SET doc = replace(doc, '"trail":', '"traceId":');
UPDATE slack_outbox SET doc = replace(replace(doc, '"trail":', '"traceId":'), '"type":"twin"', '"type":"duplicate"');
UPDATE personal_deliveries SET doc = replace(doc, '"trail":', '"traceId":');
UPDATE personal_codes SET doc = replace(doc, '"trail":', '"traceId":');
UPDATE cursors SET value = replace(value, '"trail":', '"traceId":') WHERE name GLOB 'slack-thread:*';

-- A session's document keeps what everyone may see. The rest is the engine's own bookkeeping.
ALTER TABLE sessions ADD COLUMN bookkeeping TEXT NOT NULL DEFAULT '{}';
UPDATE sessions SET
  bookkeeping = json_patch('{}', json_object(
    'launchedAt', doc -> 'launchedAt',
    'suspended', doc -> 'suspended',
    'faults', doc -> 'faults',
    'retryAt', doc -> 'retryAt',
    'traceId', doc -> 'trail',
    'insidePrivateKey', doc -> 'inKey',
    'explainedDenials', (SELECT json(value -> 'explained') FROM cursors WHERE name = 'walls:' || sessions.id),
    'protectedPaths', (SELECT json(value -> 'shields') FROM cursors WHERE name = 'walls:' || sessions.id),
    'bridgeNotice', (SELECT json(value) FROM cursors WHERE name = 'bridge:' || sessions.id)
  )),
  doc = json_set(
    json_remove(doc, '$.launchedAt', '$.suspended', '$.faults', '$.retryAt', '$.trail', '$.inKey', '$.reads'),
    '$.inputKind', doc ->> 'reads',
    '$.phase', CASE
      WHEN doc ->> 'endedAt' IS NOT NULL THEN 'ended'
      WHEN doc ->> 'mirror' IS NOT NULL THEN 'mirrored'
      WHEN state = 'closed' THEN 'stopped'
      ELSE 'active'
    END
  );

-- Runtimes name an input by its key, also after it is settled.
ALTER TABLE inputs ADD COLUMN key INTEGER;
ALTER TABLE inputs ADD COLUMN was_read INTEGER NOT NULL DEFAULT 0;
UPDATE inputs SET key = coalesce(doc ->> 'key', id);
CREATE INDEX inputs_by_key ON inputs (key);

UPDATE requests SET doc = CASE
  WHEN doc ->> 'inputId' IS NULL THEN json_set(doc, '$.owner', 'runtime')
  ELSE json_set(json_remove(doc, '$.inputId'), '$.owner', 'confirmation', '$.data', doc -> 'inputId', '$.holdsInput', json('true'))
END;

-- What was kept in `cursors` and is no position moves to a table of its owner.
CREATE TABLE checkpoints (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO checkpoints SELECT substr(name, 9), value FROM cursors WHERE name GLOB 'runtime:*';

CREATE TABLE workspace_baselines (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO workspace_baselines
SELECT substr(name, 9), replace(value, '"told":', '"reported":') FROM cursors WHERE name GLOB 'changes:*';

CREATE TABLE mirrored_transcripts (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO mirrored_transcripts SELECT substr(name, 12), value FROM cursors WHERE name GLOB 'transcript:*';

CREATE TABLE own_conversations (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO own_conversations SELECT substr(name, 18), value FROM cursors WHERE name GLOB 'own-conversation:*';

-- Single values, each under its own key.
CREATE TABLE engine_state (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO engine_state
SELECT iif(name = 'local-sync', 'syncedRepos', 'limits'), value FROM cursors
WHERE name IN ('local-sync', 'supervisor-limits');

-- Slack's copy of each session that it shows, and where it shows it.
CREATE TABLE slack_sessions (
  session_id TEXT PRIMARY KEY,
  channel    TEXT NOT NULL,
  -- Missing until Slack has confirmed the card.
  thread_ts  TEXT,
  -- Hero's newest post in the thread, and whether someone has deleted the thread.
  last_ts    TEXT,
  deleted    INTEGER NOT NULL DEFAULT 0,
  doc        TEXT NOT NULL
);
CREATE INDEX slack_sessions_by_thread ON slack_sessions (channel, thread_ts);
CREATE INDEX slack_sessions_open ON slack_sessions (session_id) WHERE doc ->> 'phase' <> 'ended';

DROP INDEX sessions_by_thread;
ALTER TABLE sessions DROP COLUMN channel;
ALTER TABLE sessions DROP COLUMN thread_ts;
UPDATE sessions SET doc = json_patch(
  json_remove(doc, '$.channel', '$.threadTs', '$.sharedThread'),
  json_object('origin', json_object(
    'place', json_object('channel', doc -> 'channel'),
    'thread', iif(doc ->> 'threadTs' IS NULL, NULL, json_object('threadTs', doc -> 'threadTs', 'sharedThread', doc -> 'sharedThread'))
  ))
) WHERE doc ->> 'channel' IS NOT NULL;

INSERT INTO slack_sessions
SELECT id, doc ->> '$.origin.place.channel', doc ->> '$.origin.thread.threadTs', value ->> 'lastTs', coalesce(value ->> 'deleted', 0), doc
FROM sessions LEFT JOIN cursors ON name = 'slack-posted:' || id
WHERE doc -> 'origin' IS NOT NULL ORDER BY sessions.rowid;

-- The fold's part of a thread's state is split off. An input that is still `unquoted` was not known to be delivered.
CREATE TABLE slack_thread_states (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO slack_thread_states
SELECT substr(name, 14), json_set(
  json_remove(value, '$.lastWaiting', '$.dispatched', '$.unquoted', '$.requests', '$.nextTrail'),
  '$.conversation', json_patch('{}', json_object(
    'turn', json_set(value -> 'turn', '$.inputs', json_array()),
    'lastWaiting', value -> 'lastWaiting',
    'lastSent', value -> 'dispatched',
    'lastDelivered', iif(value -> ('$.unquoted."' || (value ->> 'dispatched') || '"') IS NULL, value ->> 'dispatched', NULL)
  ))
) FROM cursors WHERE name GLOB 'slack-thread:*';

-- Set while it is not known whether the message is for Hero.
ALTER TABLE slack_inbox ADD COLUMN undecided INTEGER NOT NULL DEFAULT 0;

CREATE TABLE slack_repo_channels (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO slack_repo_channels
SELECT substr(name, 9), json_insert(value, '$.since', 0) FROM cursors WHERE name GLOB 'channel:*';

CREATE TABLE slack_invitations (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO slack_invitations SELECT substr(name, 17), value FROM cursors WHERE name GLOB 'channel-invited:*';

CREATE TABLE slack_direct_channels (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO slack_direct_channels SELECT substr(name, 16), value FROM cursors WHERE name GLOB 'direct-channel:*';

CREATE TABLE slack_home_viewers (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT OR IGNORE INTO slack_home_viewers
SELECT viewer.value, 'true' FROM cursors, json_each(cursors.value) AS viewer WHERE name = 'slack-home-viewers';

CREATE TABLE slack_alerts (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE dashboard_state (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO dashboard_state SELECT 'port', value FROM cursors WHERE name = 'dashboard-port';

CREATE TABLE personal_state (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
INSERT INTO personal_state SELECT 'selfDm', value FROM cursors WHERE name = 'personal-self-dm';

-- What the channel's reader has seen of each delivery's input.
UPDATE personal_deliveries SET doc = json_set(doc, '$.seen', (
  SELECT iif(kind = 'input.queued', 'queued', 'accepted') FROM journal
  WHERE journal.trail = personal_deliveries.trail AND +kind IN ('input.queued', 'input.accepted')
    AND seq <= (SELECT CAST(value AS INTEGER) FROM cursors WHERE name = 'personal-journal')
  ORDER BY seq DESC LIMIT 1
)) WHERE status = 'running';

-- What it has seen of a turn that is under way: what was said since the turn, or its last tool call, began.
WITH seen AS (
  SELECT session_id, seq, kind, body, max(iif(kind GLOB 'turn.*' OR body ->> 'status' = 'running', seq, 0))
    OVER (PARTITION BY session_id) AS since
  FROM journal
  WHERE session_id IN (SELECT session_id FROM personal_threads)
    AND +kind IN ('turn.started', 'turn.ended', 'step', 'message', 'output')
    AND seq <= (SELECT CAST(value AS INTEGER) FROM cursors WHERE name = 'personal-journal')
), said AS (
  SELECT session_id, max(seq), body ->> 'markdown' AS message, group_concat(body ->> 'text', '' ORDER BY seq) AS output
  FROM seen WHERE seq > since AND kind <> 'step' AND body ->> 'turnId' IS NOT NULL GROUP BY session_id
)
UPDATE personal_threads SET doc = json_patch(doc, json_object('said', json_object('message', message, 'output', output)))
FROM said WHERE said.session_id = personal_threads.session_id;

-- Only positions are left: in the journal, or in time.
CREATE TABLE positions (name TEXT PRIMARY KEY, position INTEGER NOT NULL);
INSERT INTO positions SELECT name, CAST(value AS INTEGER) FROM cursors
WHERE name IN ('slack-delivery', 'slack-heard-through', 'personal-journal', 'search', 'retention');
DROP TABLE cursors;
ALTER TABLE positions RENAME TO cursors;
