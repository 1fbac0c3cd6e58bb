-- Sign-in links and the cookies that they give, each known only by its SHA-256.
CREATE TABLE sign_ins (
  hash       TEXT PRIMARY KEY,
  kind       TEXT NOT NULL,
  expires_at INTEGER NOT NULL
);

-- Transcript text, in pieces. A rowid is 64 times the entry's seq, plus the number of the piece.
CREATE VIRTUAL TABLE search USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0);
-- Without this, the words of a deleted row stay in the index until some later merge.
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);

-- Entries that lost their text. Taking words out of the index is slow, so the indexer does it in slices.
CREATE TABLE search_removals (seq INTEGER PRIMARY KEY);
CREATE TRIGGER journal_text_removed AFTER UPDATE OF body ON journal
WHEN new.body IS NULL AND EXISTS (SELECT 1 FROM search_content WHERE id BETWEEN new.seq * 64 AND new.seq * 64 + 63)
BEGIN
  INSERT OR IGNORE INTO search_removals (seq) VALUES (new.seq);
END;
