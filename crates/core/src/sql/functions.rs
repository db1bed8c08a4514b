//! The built-in functions that only compute, and the tables that only describe a schema.

use crate::model::Dialect;

const COMMON: &str = "abs acos asin atan atan2 avg ceil ceiling coalesce concat concat_ws cos count cume_dist \
    current_date current_time current_timestamp date degrees dense_rank exp first_value floor json_array json_object lag \
    last_value lead length ln log log10 lower ltrim max min mod nth_value ntile nullif octet_length percent_rank pi pow \
    power radians rank replace round row_number rtrim sign sin sqrt substr substring sum tan time trim upper";
const POSTGRESQL: &str = "\
    age all any array array_agg array_append array_cat array_length array_lower array_position array_remove \
    array_to_json array_to_string array_upper ascii bit_and bit_or bool_and bool_or btrim cardinality cbrt \
    char_length character_length chr clock_timestamp col_description corr covar_pop covar_samp current_catalog \
    current_database current_schema current_schemas current_user date_bin date_part date_trunc daterange decode div \
    encode every format format_type gen_random_uuid generate_series greatest grouping initcap int4range isfinite \
    json_agg json_array_elements json_array_elements_text json_array_length json_build_array json_build_object \
    json_each json_each_text json_extract_path json_extract_path_text json_object_agg json_object_keys \
    json_to_recordset json_typeof jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length \
    jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text \
    jsonb_object_agg jsonb_object_keys jsonb_path_exists jsonb_path_query jsonb_path_query_first jsonb_pretty \
    jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof justify_interval least left \
    localtime localtimestamp lpad make_date make_interval make_time make_timestamp make_timestamptz md5 mode now \
    numrange obj_description percentile_cont percentile_disc pg_column_size pg_database_size pg_get_constraintdef \
    pg_get_expr pg_get_indexdef pg_get_userbyid pg_get_viewdef pg_indexes_size pg_relation_size pg_size_pretty \
    pg_table_is_visible pg_table_size pg_total_relation_size pg_typeof plainto_tsquery quote_ident random \
    regexp_count regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table \
    regexp_substr regr_intercept regr_r2 regr_slope repeat reverse right row row_to_json rpad session_user \
    split_part starts_with stddev stddev_pop stddev_samp string_agg string_to_array strpos timezone to_char to_date \
    to_json to_jsonb to_number to_regclass to_timestamp to_tsquery to_tsvector translate trunc ts_rank tsrange \
    tstzrange unnest user var_pop var_samp variance version websearch_to_tsquery width_bucket";
const MYSQL: &str = "\
    adddate any_value ascii bit_and bit_or char_length convert_tz curdate current_user curtime database date_add \
    date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear field find_in_set format from_unixtime \
    greatest group_concat hex hour if ifnull instr isnull json_arrayagg json_contains json_extract json_keys \
    json_length json_objectagg json_set json_type json_unquote last_day least left locate log2 lpad md5 minute month \
    monthname now quarter rand regexp_like regexp_replace regexp_substr repeat reverse right rpad schema sec_to_time \
    second sha1 sha2 std stddev stddev_pop stddev_samp str_to_date subdate substring_index time_format time_to_sec \
    timediff timestamp timestampadd timestampdiff truncate unix_timestamp user utc_date utc_timestamp uuid values \
    var_pop var_samp variance version week weekday year yearweek";
const SQLITE: &str = "\
    bm25 changes char datetime format glob group_concat hex highlight ifnull iif instr json json_array_length \
    json_each json_extract json_group_array json_group_object json_set json_tree json_type json_valid julianday \
    last_insert_rowid like log2 pragma_foreign_key_list pragma_index_info pragma_index_list pragma_table_info printf \
    quote random snippet sqlite_version strftime string_agg timediff total trunc typeof unicode unixepoch";

/// Others of their kind, such as `pg_stats`, hold values from rows or the text of queries.
const SCHEMA_TABLES: &str = "pg_attrdef pg_attribute pg_class pg_constraint pg_description pg_enum pg_index pg_indexes \
    pg_namespace pg_stat_user_indexes pg_stat_user_tables pg_tables pg_type pg_views sqlite_master sqlite_schema";
const INFORMATION_SCHEMA: &str = "check_constraints columns constraint_column_usage key_column_usage \
    referential_constraints schemata statistics table_constraints tables views";

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|it| it == name)
}

pub(super) fn is_harmless(function: &str, dialect: Dialect) -> bool {
    let (own, function) = match dialect {
        Dialect::PostgreSql => (
            POSTGRESQL,
            function.strip_prefix("pg_catalog.").unwrap_or(function),
        ),
        Dialect::MySql => (MYSQL, function),
        Dialect::Sqlite => (SQLITE, function),
    };
    has(COMMON, function) || has(own, function)
}

pub(super) fn describes_schema(table: &str) -> bool {
    match table.split_once('.') {
        Some(("information_schema", name)) => has(INFORMATION_SCHEMA, name),
        Some(("pg_catalog", name)) => has(SCHEMA_TABLES, name),
        _ => has(SCHEMA_TABLES, table),
    }
}
