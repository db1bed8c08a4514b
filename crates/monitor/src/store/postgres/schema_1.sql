-- What PostgreSQL needs beside ../schema_1.sql, in its own SQL.

-- A row for each connection, with the number of the last transaction that it committed.
CREATE TABLE commits (link TEXT PRIMARY KEY, number BIGINT NOT NULL, made_at TIMESTAMPTZ NOT NULL);

-- A statement has a time limit here, so none may read the whole log.
CREATE UNIQUE INDEX events_in_chain ON events (chain, sequence);
CREATE INDEX events_of_pruning ON events (position) WHERE event = 'pruning';

CREATE FUNCTION instr(text, text) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT strpos($1, $2)';

-- Fills the columns that SQLite derives. A payload that is not JSON is for `audit verify` to report.
CREATE FUNCTION derive_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    fields jsonb;
BEGIN
    BEGIN
        -- As dialect::escape does, once no escaped backslash can pass for the start of an escape.
        fields := replace(replace(replace(NEW.payload,
            E'\\\\', E'\\u005c'), E'\\u0001', E'\\u0001\\u0002'), E'\\u0000', E'\\u0001\\u0001');
    EXCEPTION WHEN data_exception THEN
        fields := NULL;
    END;
    NEW.event := fields ->> 'event';
    NEW.session_id := fields ->> 'session_id';
    NEW.decision_id := fields ->> 'decision_id';
    NEW."user" := fields ->> 'user';
    NEW.decision := fields ->> 'decision';
    NEW.execution := fields ->> 'execution';
    NEW.made_at := round(extract(epoch FROM (fields ->> 'time')::timestamptz) * 1000);
    NEW.effect_digest := CASE WHEN NEW.event = 'dispatch' AND fields -> 'effects' IS DISTINCT FROM '["read"]'
        THEN fields ->> 'input_digest' END;
    RETURN NEW;
END $$;
CREATE TRIGGER derive BEFORE INSERT OR UPDATE ON events FOR EACH ROW EXECUTE FUNCTION derive_event();
