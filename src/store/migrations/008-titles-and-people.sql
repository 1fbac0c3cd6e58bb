-- By member id, what Slack has said of a person.
CREATE TABLE slack_people (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

-- A session is named after the first line of its first prompt. Hero's own wording of an action starts with `!`.
UPDATE sessions SET doc = json_set(doc, '$.title', first.title)
FROM (
  SELECT id, (
    SELECT trim(substr(text, 1, min(80, instr(text || char(10), char(10)) - 1)))
    FROM (
      SELECT seq, ltrim(body ->> 'text', char(9, 10, 32)) AS text FROM journal
      WHERE seq IN (SELECT seq FROM journal WHERE session_id = sessions.id ORDER BY seq LIMIT 30)
        AND +kind IN ('input.queued', 'prompt.typed') AND body IS NOT NULL
    )
    WHERE text NOT LIKE '!%' ORDER BY seq LIMIT 1
  ) AS title
  FROM sessions
) AS first
WHERE sessions.id = first.id AND first.title <> '';

-- A turn shows no progress line while it waits for a request.
UPDATE slack_thread_states SET doc = json_set(doc, '$.turn.waitsFor', (
  SELECT json_group_array(id) FROM requests
  WHERE session_id = slack_thread_states.key AND status <> 'closed' AND requests.doc ->> '$.request.type' <> 'proposal'
))
WHERE doc ->> 'turn' IS NOT NULL;
