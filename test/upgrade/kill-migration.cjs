// A preload that kills Hero before anything that it writes to hero.db is committed: at the first COMMIT, at a write
// outside a transaction, or after KILL_AFTER_WRITES writes. It prints the writes that had run, as JSON on descriptor 3.
const { writeSync } = require('node:fs');

const { KILL_DRIVER, KILL_AFTER_WRITES } = process.env;
const WRITE = /^(CREATE|ALTER|DROP|INSERT|REPLACE|UPDATE|DELETE|WITH|PRAGMA user_version\s*=)/i;
const Database = require(KILL_DRIVER);
const writes = [];

function beforeStatement(db, statement) {
  const sql = statement.replace(/^(\s|--.*|\/\*[\s\S]*?\*\/)+/, '');
  const isWrite = WRITE.test(sql);
  const commits = isWrite ? !db.inTransaction : writes.length > 0 && /^(COMMIT|END)/i.test(sql);
  if (commits || writes.length === Number(KILL_AFTER_WRITES)) {
    writeSync(3, JSON.stringify(writes));
    process.kill(process.pid, 'SIGKILL');
  }
  if (isWrite) writes.push(sql.slice(0, 60));
}

// The driver calls `verbose` before each statement, also for those of one `exec`.
require.cache[require.resolve(KILL_DRIVER)].exports = new Proxy(Database, {
  construct(_target, [path, options]) {
    if (!String(path).endsWith('hero.db')) return new Database(path, options);
    const db = new Database(path, { ...options, verbose: (sql) => beforeStatement(db, sql) });
    return db;
  },
});
