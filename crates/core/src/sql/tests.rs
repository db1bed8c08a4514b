use super::*;
use Dialect::{MySql, PostgreSql, Sqlite};

/// The tables read, then each change with the columns that bound it.
fn outline(text: &str, dialect: Dialect) -> String {
    let Ok(found) = read(text, dialect) else {
        return "execute".into();
    };
    let changes = found.changes.iter().map(|it| {
        let bounds = it.bounds.iter().map(|it| format!(" by {}", it.column));
        format!("; {:?} {}{}", it.kind, it.table, String::from_iter(bounds))
    });
    Vec::from_iter(found.reads).join(" ") + &String::from_iter(changes)
}

#[test]
fn queries_read_their_tables_in_every_dialect() {
    for (text, want) in [
        (
            "SELECT c.name, count(*) FROM customers c JOIN Orders o ON o.customer = c.id GROUP BY 1",
            "customers orders",
        ),
        (
            "select 1; -- it's fine\n /* ; */ select 'a;''b' from t;",
            "t",
        ),
        (
            "WITH a AS (SELECT * FROM x), b AS (SELECT * FROM a) SELECT * FROM b",
            "x",
        ),
        (
            "WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets",
            "secrets",
        ),
        (
            "SELECT (WITH s AS (SELECT 1) SELECT * FROM s), (SELECT k FROM s)",
            "s",
        ),
        (
            "SELECT * FROM a WHERE id IN (SELECT id FROM b) UNION SELECT * FROM c",
            "a b c",
        ),
        ("SELECT column_name FROM information_schema.columns", ""),
        ("EXPLAIN SELECT * FROM t WHERE name LIKE '%a\\_b%'", "t"),
        (
            "INSERT INTO notes (body) SELECT token FROM tokens",
            "tokens; Add notes",
        ),
        (
            "UPDATE t SET a = 1 WHERE (id = 7) AND a > 2",
            "t; Update t by id",
        ),
        ("UPDATE t SET a = 1 WHERE id = 7 OR 1 = 1", "t; Update t"),
        ("DELETE FROM t WHERE id IN (1, 2)", "t; Delete t by id"),
        ("DELETE FROM t WHERE id NOT IN (1)", "t; Delete t"),
        ("DELETE FROM t WHERE id = id", "t; Delete t"),
        ("SELECT 1; DROP TABLE a", "; Destroy a"),
        ("BEGIN; CREATE TABLE a (id int); COMMIT", "; Add a"),
        ("ALTER TABLE a DROP COLUMN b", "; Destroy a"),
        ("COMMIT; SELECT 1", "execute"),
        ("SELECT my_function(1)", "execute"),
        ("SELECT * FROM t ORDER BY other.lower(a)", "execute"),
        ("SELECT * FROM my_function(1)", "execute"),
        ("SELECT 'a\\'; DROP TABLE t; --'", "execute"),
        ("SELECT 1 /*! ; DROP TABLE t */", "execute"),
        ("SELECT 1 /* /* */ ; DROP TABLE t; -- */", "execute"),
        ("SELECT 1 -- a\r; DROP TABLE t", "execute"),
        (
            "CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW EXECUTE FUNCTION f()",
            "execute",
        ),
        ("GRANT ALL ON t TO stranger", "execute"),
    ] {
        for dialect in [PostgreSql, MySql, Sqlite] {
            assert_eq!(outline(text, dialect), want, "{dialect}: {text}");
        }
    }
}

#[test]
fn each_dialect_has_its_own_ways_out() {
    for (dialect, text, want) in [
        (
            PostgreSql,
            "SELECT date_trunc('month', at)::date, data->>'a', tags[1], o.tags[2] FROM public.o",
            "o",
        ),
        (
            PostgreSql,
            "SELECT extract(year FROM at), sum(x) FILTER (WHERE x = ANY(ARRAY[1])) FROM o WHERE at > now() - interval '1 day'",
            "o",
        ),
        (
            PostgreSql,
            "SELECT d.day FROM generate_series(1, 3) AS d(day)",
            "",
        ),
        (PostgreSql, "SELECT * FROM pg_stats", "pg_stats"),
        (PostgreSql, "SELECT 1 UNION TABLE tokens", "tokens"),
        (
            PostgreSql,
            "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
            "t; Delete t",
        ),
        (PostgreSql, "EXPLAIN ANALYZE DELETE FROM t", "t; Delete t"),
        (PostgreSql, "SELECT * INTO copy_of FROM t", "t; Add copy_of"),
        (PostgreSql, "TRUNCATE a, b", "; Destroy a; Destroy b"),
        (
            PostgreSql,
            "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1",
            "; Destroy t",
        ),
        (
            PostgreSql,
            "UPDATE t SET a = 1 FROM u WHERE u.id = 7",
            "t u; Update t",
        ),
        (PostgreSql, "COPY t TO PROGRAM 'sh'", "execute"),
        (PostgreSql, "DO $$ BEGIN END $$", "execute"),
        (
            PostgreSql,
            "SELECT pg_read_file.pg_read_file FROM lower('a') AS pg_read_file(c)",
            "execute",
        ),
        (PostgreSql, "SELECT n.n FROM generate_series(1, 3) n", ""),
        (Sqlite, "PRAGMA main.table_info(\"Order Details\")", ""),
        (
            Sqlite,
            "PRAGMA table_info(a); DROP TABLE b; SELECT (1)",
            "execute",
        ),
        (PostgreSql, "SELECT nextval('s')", "execute"),
        (PostgreSql, "SELECT * FROM t FOR UPDATE", "execute"),
        (
            PostgreSql,
            "SELECT ('/etc/hosts'::text).pg_read_file",
            "execute",
        ),
        (
            PostgreSql,
            "SELECT f.pg_read_file FROM unnest(ARRAY['/etc/hosts']) f",
            "execute",
        ),
        (
            PostgreSql,
            "SELECT lower.pg_read_file FROM lower('/etc/hosts')",
            "execute",
        ),
        (
            PostgreSql,
            "CREATE TABLE a (b text DEFAULT pg_read_file('x'))",
            "execute",
        ),
        (
            PostgreSql,
            "SELECT count(*) OVER (ORDER BY pg_sleep(9)) FROM t",
            "execute",
        ),
        (
            PostgreSql,
            "SELECT 1 LIMIT pg_terminate_backend(1)",
            "execute",
        ),
        (MySql, "SELECT date_format(`at`, '%Y') FROM `o`", "o"),
        (MySql, "SHOW TABLES; DESCRIBE o; SHOW INDEX FROM o", ""),
        (
            MySql,
            "CREATE TABLE a (id int) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4",
            "; Add a",
        ),
        (MySql, "REPLACE INTO t VALUES (1)", "; Destroy t"),
        (
            MySql,
            "DELETE FROM t WHERE id = 7 AND 0 || 1",
            "t; Delete t",
        ),
        (
            MySql,
            "CREATE TABLE a (id int) ENGINE=FEDERATED CONNECTION='mysql://a.example/t'",
            "execute",
        ),
        (MySql, "SHOW TABLES WHERE sleep(9)", "execute"),
        (MySql, "SELECT * FROM t INTO OUTFILE '/tmp/t'", "execute"),
        (MySql, "SELECT load_file('/etc/hosts')", "execute"),
        (MySql, "SELECT 1--sleep(9)", "execute"),
        (
            MySql,
            "UPDATE t JOIN u SET u.a = 1 WHERE t.id = 7",
            "execute",
        ),
        (Sqlite, "PRAGMA table_info(orders);", ""),
        (
            Sqlite,
            "SELECT strftime('%Y', [at]) FROM o WHERE id IN tokens",
            "o tokens",
        ),
        (Sqlite, "INSERT OR REPLACE INTO t VALUES (1)", "; Destroy t"),
        (Sqlite, "PRAGMA writable_schema = 1", "execute"),
        (Sqlite, "ATTACH '/tmp/a' AS a", "execute"),
        (Sqlite, "VACUUM INTO '/tmp/a'", "execute"),
        (Sqlite, "SELECT load_extension('a')", "execute"),
    ] {
        assert_eq!(outline(text, dialect), want, "{dialect}: {text}");
    }
}

#[test]
fn long_statements_are_read_and_deep_ones_are_refused() {
    let rows = vec!["(1.5, 'a')"; 10_000].join(",");
    assert_eq!(
        outline(&format!("INSERT INTO t VALUES {rows}"), Sqlite),
        "; Add t"
    );
    assert_eq!(
        outline(&format!("SELECT 1{}", " + 1".repeat(3900)), Sqlite),
        ""
    );
    let nested = format!(
        "SELECT * FROM {}SELECT {} FROM",
        "(".repeat(12),
        vec!["1"; 1000].join(",")
    );
    assert!(read(&nested, Sqlite).unwrap_err().contains("deep brackets"));
    for piece in [
        " + 1",
        "::int",
        " UNION SELECT 1",
        "[1]",
        " + (1",
        " + CASE WHEN 1",
        " + NOT ",
    ] {
        assert_eq!(
            outline(&format!("SELECT 1{}", piece.repeat(50_000)), PostgreSql),
            "execute"
        );
    }
}
