-- Values that the model of an exposed session chose, which no record can vouch in any session of the tenant. With an
-- amount, that holds for the party's records of about that amount.
CREATE TABLE supplied_in_tenant (
    tenant TEXT NOT NULL,
    kind TEXT NOT NULL,
    digest TEXT NOT NULL,
    amount TEXT NOT NULL,
    PRIMARY KEY (tenant, kind, digest, amount)
) STRICT, WITHOUT ROWID;

CREATE INDEX approvals_denied ON approvals (tenant, input_digest) WHERE state = 'denied';

-- The latest snapshot of each browser server's page.
CREATE TABLE pages (
    session TEXT NOT NULL,
    server TEXT NOT NULL,
    tab TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (session, server)
) STRICT;

-- The chat message of an approval. `shown` is the state that it tells of. Nobody works on it before `due_at`, which is
-- NULL once it is no longer followed.
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    address TEXT,
    shown TEXT,
    failures INTEGER NOT NULL,
    due_at INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX messages_due ON messages (due_at) WHERE due_at IS NOT NULL;

-- The first and last lines of a long request, which are all that a decision reads of it once later ones have come.
ALTER TABLE requests ADD COLUMN ends_json TEXT NOT NULL DEFAULT 'null';
-- In the table, SQLite would read through each text to reach that column.
CREATE INDEX requests_with_ends ON requests (session, number, intent, ends_json);
DROP INDEX requests_by_session;

-- The parts of a long `call_json` or `value_json`. That column then holds their name.
CREATE TABLE parts (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    made_at INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (name, number)
) STRICT;

-- Each request ends its session's grants, and a rest its handles.
CREATE INDEX grants_by_session ON grants (session) WHERE session IS NOT NULL;
CREATE INDEX handles_by_session ON handles (session);
