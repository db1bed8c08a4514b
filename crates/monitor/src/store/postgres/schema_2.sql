-- As ../schema_2.sql.
CREATE TABLE supplied_in_tenant (
    tenant TEXT COLLATE "C" NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    amount TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, kind, digest, amount)
);
