-- By session, the pull request that it opened or began from, and what its thread has been told of it.
CREATE TABLE pull_requests (key TEXT PRIMARY KEY, doc TEXT NOT NULL);
