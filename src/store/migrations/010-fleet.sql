-- On a hub, the id of the machine that a session runs on. NULL for its own.
ALTER TABLE sessions ADD COLUMN machine TEXT;
CREATE INDEX sessions_by_machine ON sessions (machine, state) WHERE machine IS NOT NULL;

-- On a hub: by id, its machines, and how far it has copied each one's journal.
CREATE TABLE fleet_machines (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE fleet_positions (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

-- On a hub, the commands that it has for its machines. What a machine reports is checked against these rows.
CREATE TABLE fleet_commands (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  machine    TEXT NOT NULL,
  trail      TEXT NOT NULL,
  verb       TEXT NOT NULL,
  session_id TEXT,
  actor      TEXT NOT NULL,
  source     TEXT,
  at         INTEGER NOT NULL,
  -- Holds the unredacted command, so it is emptied once the machine has answered.
  doc        TEXT,
  UNIQUE (trail, verb)
);
CREATE INDEX fleet_commands_waiting ON fleet_commands (machine, session_id) WHERE doc IS NOT NULL;
CREATE INDEX fleet_commands_by_actor ON fleet_commands (machine, actor);
CREATE INDEX fleet_commands_by_source ON fleet_commands (source) WHERE source IS NOT NULL;
CREATE INDEX fleet_commands_by_time ON fleet_commands (at);

-- On a machine, what it has answered to each of the hub's commands.
CREATE TABLE fleet_outcomes (key TEXT PRIMARY KEY, at INTEGER NOT NULL, doc TEXT NOT NULL);
CREATE INDEX fleet_outcomes_by_time ON fleet_outcomes (at);

-- A hub's certificate, and on a machine the users that its hub last named.
CREATE TABLE fleet_state (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
