-- Times are milliseconds since 1970. Columns named as JSON hold serialised Rust types.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    key TEXT UNIQUE,
    state_json TEXT NOT NULL,
    active_at INTEGER NOT NULL
) STRICT;

CREATE TABLE sources (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    label_json TEXT NOT NULL,
    PRIMARY KEY (session, name, label_json)
) STRICT, WITHOUT ROWID;

CREATE TABLE requests (
    number INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    intent TEXT NOT NULL,
    text TEXT NOT NULL,
    made_at INTEGER NOT NULL
) STRICT;
CREATE INDEX requests_by_session ON requests (session, number);

-- What a model was shown, for the approver only.
CREATE TABLE passages (
    number INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    source TEXT NOT NULL,
    decision_id TEXT,
    is_untrusted INTEGER NOT NULL,
    fields_json TEXT NOT NULL
) STRICT;
CREATE INDEX passages_by_session ON passages (session, number);

-- Recorded sessions, for `sluicegate replay`.
CREATE TABLE steps (
    number INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    made_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    is_first INTEGER NOT NULL,
    session_json TEXT NOT NULL,
    step_json TEXT NOT NULL
) STRICT;
CREATE INDEX steps_by_expiry ON steps (expires_at);

-- The approvals that people have been told of.
CREATE TABLE announced (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE logins (
    digest TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    tenant TEXT,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE records (
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    record_json TEXT NOT NULL,
    name TEXT,
    record_key TEXT NOT NULL,
    PRIMARY KEY (session, kind, value, record_key)
) STRICT, WITHOUT ROWID;

-- Each record's name from each of its words on, so that a name is looked up even inside longer ones.
CREATE TABLE name_tails (
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    tail TEXT NOT NULL,
    value TEXT NOT NULL,
    record_key TEXT NOT NULL,
    PRIMARY KEY (session, kind, tail, value, record_key)
) STRICT, WITHOUT ROWID;

-- Values that the model supplied, which no later result can vouch.
CREATE TABLE supplied (
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (session, kind, digest)
) STRICT, WITHOUT ROWID;

-- Salted digests of the credentials that a session has read. They last as long as its label.
CREATE TABLE fingerprints (
    session TEXT NOT NULL,
    print_json TEXT NOT NULL,
    PRIMARY KEY (session, print_json)
) STRICT, WITHOUT ROWID;

CREATE TABLE spends (
    tenant TEXT NOT NULL,
    budget TEXT NOT NULL,
    amount TEXT NOT NULL,
    PRIMARY KEY (tenant, budget)
) STRICT, WITHOUT ROWID;

CREATE TABLE handles (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    source TEXT NOT NULL,
    label_json TEXT NOT NULL,
    value_json TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    endorsed_by TEXT
) STRICT;
CREATE INDEX handles_by_expiry ON handles (expires_at);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    input_digest TEXT NOT NULL,
    binding TEXT NOT NULL,
    state TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    decided_by TEXT,
    note TEXT,
    about_json TEXT NOT NULL,
    card_json TEXT NOT NULL,
    effects_json TEXT NOT NULL,
    -- The real arguments. Erased once the approval can no longer be spent.
    call_json TEXT,
    matter TEXT,
    tenant TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_matter ON approvals (matter, expires_at) WHERE matter IS NOT NULL;
CREATE INDEX approvals_by_call ON approvals (session, input_digest);
CREATE INDEX approvals_open ON approvals (tenant, expires_at, session) WHERE state IN ('pending', 'approved');

CREATE TABLE grants (
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    tenant TEXT NOT NULL,
    user TEXT NOT NULL,
    session TEXT,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    PRIMARY KEY (id, subject)
) STRICT;
CREATE INDEX grants_by_subject ON grants (tenant, user, subject);

CREATE TABLE calls (
    id TEXT NOT NULL,
    -- Set at dispatch. Being unique, it lets no decision run twice.
    decision_id TEXT UNIQUE,
    session TEXT NOT NULL,
    tenant TEXT NOT NULL,
    input_digest TEXT NOT NULL,
    state TEXT NOT NULL,
    needs_resolving INTEGER NOT NULL DEFAULT 0,
    -- The process that will end the call or, with none, the time by which a host must.
    owner TEXT,
    deadline INTEGER,
    started_at INTEGER NOT NULL,
    about_json TEXT NOT NULL,
    dispatch_json TEXT
) STRICT;
CREATE UNIQUE INDEX calls_waiting ON calls (id) WHERE state = 'waiting';
CREATE INDEX calls_open ON calls (owner, deadline) WHERE state IN ('waiting', 'running');
CREATE INDEX calls_unknown ON calls (tenant, input_digest) WHERE state = 'unknown' AND needs_resolving = 1;

CREATE TABLE chains (id TEXT PRIMARY KEY, sequence INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;

CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    format INTEGER NOT NULL,
    chain TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    previous TEXT NOT NULL,
    payload_hash TEXT NOT NULL,
    hash TEXT NOT NULL,
    -- Null once it has been pruned.
    payload TEXT,
    -- For look-ups. Being derived, they cannot be made to disagree with what the chain covers.
    sound TEXT AS (CASE WHEN json_valid(payload) THEN payload END),
    event ANY AS (sound ->> 'event'),
    session_id ANY AS (sound ->> 'session_id'),
    decision_id ANY AS (sound ->> 'decision_id'),
    user ANY AS (sound ->> 'user'),
    decision ANY AS (sound ->> 'decision'),
    execution ANY AS (sound ->> 'execution'),
    made_at INTEGER AS (CAST(round(unixepoch(sound ->> 'time', 'subsec') * 1000) AS INTEGER)),
    -- The input digest of a dispatch that may do more than read.
    effect_digest ANY AS (CASE WHEN event = 'dispatch' AND sound -> 'effects' IS NOT '["read"]' THEN sound ->> 'input_digest' END)
) STRICT;
CREATE INDEX events_by_session ON events (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX events_by_decision ON events (decision_id) WHERE decision_id IS NOT NULL;
CREATE INDEX events_of_effects ON events (effect_digest) WHERE effect_digest IS NOT NULL;

-- How far each chain had grown at its latest checkpoint.
CREATE TABLE signed (chain TEXT PRIMARY KEY, sequence INTEGER NOT NULL) STRICT;

-- Dispatched calls that have an idempotency key, a provider's reference or a way to be undone.
CREATE TABLE receipts (
    decision_id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    -- A digest. Being unique, it lets no key take effect twice. Null again if the call failed.
    key TEXT,
    made_at INTEGER NOT NULL,
    terms_json TEXT NOT NULL,
    execution_json TEXT NOT NULL DEFAULT 'null',
    reference TEXT,
    -- What the model was shown, for a repeat.
    result_json TEXT,
    undo_json TEXT NOT NULL,
    undo_until INTEGER,
    UNIQUE (tenant, key)
) STRICT;
CREATE INDEX receipts_with_results ON receipts (made_at) WHERE result_json IS NOT NULL;
CREATE INDEX receipts_with_undo ON receipts (undo_until) WHERE undo_until IS NOT NULL;

-- The project of a coding agent's session, and the `.env` files known in it.
CREATE TABLE projects (
    session TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    root TEXT NOT NULL,
    project_json TEXT NOT NULL
) STRICT;
CREATE INDEX projects_by_root ON projects (agent, root);

CREATE TABLE env_files (
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    path_key TEXT NOT NULL,
    PRIMARY KEY (session, path_key)
) STRICT, WITHOUT ROWID;

-- Calls that a hook let through, until their result is reported.
CREATE TABLE hooked (
    decision_id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    host_key TEXT NOT NULL,
    input_digest TEXT NOT NULL,
    -- Until when a gateway may take the call over. Null once one has, and for the agent's own tools.
    claim_until INTEGER,
    was_prompted INTEGER NOT NULL
) STRICT;
CREATE INDEX hooked_by_key ON hooked (session, host_key);
CREATE INDEX hooked_claims ON hooked (input_digest) WHERE claim_until IS NOT NULL;

-- The labels of the sessions that stored something in a file or in a server's memory.
CREATE TABLE stored (
    tenant TEXT NOT NULL,
    place TEXT NOT NULL,
    label_json TEXT NOT NULL,
    session TEXT NOT NULL,
    place_key TEXT NOT NULL,
    PRIMARY KEY (tenant, place_key, label_json)
) STRICT, WITHOUT ROWID;

-- A row whose end has passed also takes the role from sessions whose host stated it.
CREATE TABLE roles (
    tenant TEXT NOT NULL,
    user TEXT NOT NULL,
    role TEXT NOT NULL,
    ends_at INTEGER,
    PRIMARY KEY (tenant, user, role)
) STRICT, WITHOUT ROWID;

-- A quota's totals up to each moment, so that any window is the difference of two rows.
CREATE TABLE usage (
    tenant TEXT NOT NULL,
    counter TEXT NOT NULL,
    at INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    amount TEXT NOT NULL,
    PRIMARY KEY (tenant, counter, at)
) STRICT, WITHOUT ROWID;

CREATE TABLE versions (
    tenant TEXT NOT NULL,
    resource TEXT NOT NULL,
    -- Null from the dispatch of a change until the next result that tells it.
    version TEXT,
    changes INTEGER NOT NULL,
    as_of INTEGER NOT NULL,
    PRIMARY KEY (tenant, resource)
) STRICT, WITHOUT ROWID;
