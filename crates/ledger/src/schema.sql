CREATE TABLE sessions (
  id TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  name TEXT, -- null once removed
  record TEXT NOT NULL,
  chain_length INTEGER NOT NULL DEFAULT 0,
  chain_head TEXT NOT NULL DEFAULT '',
  spent_usd REAL NOT NULL DEFAULT 0,
  assumed_usd REAL NOT NULL DEFAULT 0, -- what budgets count for requests with no price
  tokens INTEGER NOT NULL DEFAULT 0,
  unpriced INTEGER NOT NULL DEFAULT 0,
  estimated INTEGER NOT NULL DEFAULT 0,
  UNIQUE (project, name)
);

CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  session_id TEXT NOT NULL,
  seq INTEGER NOT NULL,
  time INTEGER NOT NULL,
  project TEXT NOT NULL,
  session TEXT NOT NULL,
  kind TEXT NOT NULL,
  action TEXT NOT NULL,
  resource TEXT NOT NULL,
  effect TEXT,
  rule TEXT NOT NULL,
  detail TEXT NOT NULL,
  approver TEXT,
  user TEXT NOT NULL,
  policy_hash TEXT NOT NULL,
  hash TEXT NOT NULL
);
CREATE INDEX by_session ON events (session_id);
CREATE INDEX by_project ON events (project);
-- Most events are decisions that allow, which a scan finds at once.
CREATE INDEX by_kind ON events (kind) WHERE kind <> 'decision';
CREATE INDEX by_effect ON events (effect) WHERE effect <> 'allow';

CREATE TABLE usage (
  session_id TEXT NOT NULL,
  project TEXT NOT NULL,
  time INTEGER NOT NULL,
  cost_usd REAL,
  usage TEXT NOT NULL
);
CREATE INDEX usage_by_session ON usage (session_id);
CREATE INDEX usage_by_day ON usage (project, time, cost_usd);

CREATE TABLE reservations (
  id TEXT PRIMARY KEY,
  holder TEXT NOT NULL,
  session_id TEXT NOT NULL,
  project TEXT NOT NULL,
  time INTEGER NOT NULL,
  usd REAL NOT NULL
) WITHOUT ROWID;
