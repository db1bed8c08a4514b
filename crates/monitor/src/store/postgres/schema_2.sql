-- As ../schema_2.sql.
CREATE TABLE supplied_in_tenant (
    tenant TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    amount TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, kind, digest, amount)
);

CREATE INDEX approvals_denied ON approvals (tenant, input_digest) WHERE state = 'denied';

CREATE TABLE pages (
    session TEXT COLLATE "C" NOT NULL,
    server TEXT COLLATE "C" NOT NULL,
    tab TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (session, server)
);

CREATE TABLE messages (
    id TEXT COLLATE "C" PRIMARY KEY,
    address TEXT,
    shown TEXT,
    failures BIGINT NOT NULL,
    due_at BIGINT
);
CREATE INDEX messages_due ON messages (due_at) WHERE due_at IS NOT NULL;

-- The first and last lines of a long request, which are all that a decision reads of it once later ones have come.
ALTER TABLE requests ADD COLUMN ends_json TEXT NOT NULL DEFAULT 'null';

CREATE TABLE parts (
    name TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (name, number)
);

-- Each request ends its session's grants, and a rest its handles.
CREATE INDEX grants_by_session ON grants (session) WHERE session IS NOT NULL;
CREATE INDEX handles_by_session ON handles (session);
