CREATE TABLE organisation (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  signing_seed bytea NOT NULL,
  serial bigint NOT NULL DEFAULT 0
);

CREATE TABLE baselines (
  id bigserial PRIMARY KEY,
  team text NOT NULL,
  text text NOT NULL,
  report_only boolean NOT NULL,
  note text NOT NULL,
  author text NOT NULL,
  time timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE exceptions (
  id bigserial PRIMARY KEY,
  holder text NOT NULL, -- a team or an owner
  action text NOT NULL,
  resource text NOT NULL,
  effect text NOT NULL,
  reason text NOT NULL,
  author text NOT NULL,
  expires timestamptz NOT NULL
);

-- Invitations, tokens and cookies are kept as hashes.
CREATE TABLE invitations (
  hash text PRIMARY KEY,
  owner text NOT NULL,
  team text NOT NULL,
  expires timestamptz NOT NULL
);

CREATE TABLE machines (
  id text PRIMARY KEY,
  token_hash text UNIQUE, -- null once revoked
  name text NOT NULL,
  owner text NOT NULL,
  team text NOT NULL,
  seen timestamptz NOT NULL DEFAULT now(),
  serial bigint NOT NULL DEFAULT 0
);

CREATE TABLE sign_ins (
  hash text PRIMARY KEY,
  email text NOT NULL,
  role text NOT NULL,
  expires timestamptz NOT NULL
);

CREATE TABLE events (
  id bigserial PRIMARY KEY,
  machine text COLLATE "C" NOT NULL,
  session_id text COLLATE "C" NOT NULL,
  seq bigint NOT NULL,
  time timestamptz NOT NULL,
  project text NOT NULL,
  session text NOT NULL,
  kind text NOT NULL,
  action text NOT NULL,
  resource text NOT NULL,
  effect text,
  rule text NOT NULL,
  detail text NOT NULL,
  approver text,
  username text NOT NULL,
  policy_hash text NOT NULL,
  hash text NOT NULL,
  UNIQUE (session_id, machine, seq)
);
-- Most events are decisions that allow, which a scan finds at once.
CREATE INDEX ON events (kind, id) WHERE kind <> 'decision';
CREATE INDEX ON events (effect, id) WHERE effect <> 'allow';

CREATE TABLE chains (
  machine text COLLATE "C",
  session_id text COLLATE "C",
  session text NOT NULL,
  project text NOT NULL,
  length bigint NOT NULL, -- the highest seq received
  verified bigint NOT NULL, -- the hashes hold up to here
  head text NOT NULL,
  rewritten bigint, -- the first event whose hash was wrong, or that came again with another
  updated timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (machine, session_id)
);

CREATE TABLE charges (
  machine text,
  id text,
  project text NOT NULL,
  day date NOT NULL,
  usd double precision NOT NULL CHECK (usd >= 0),
  reserved timestamptz, -- null once settled
  PRIMARY KEY (machine, id)
);
CREATE INDEX ON charges (day, project);

CREATE TABLE questions (
  key bigserial PRIMARY KEY,
  machine text NOT NULL,
  session_id text NOT NULL,
  id text NOT NULL,
  project text NOT NULL,
  question text NOT NULL,
  answer text,
  seen timestamptz NOT NULL DEFAULT now(),
  UNIQUE (machine, session_id, id)
);
