"""The catalog calls."""

import pyarrow as pa
import pytest
from adbc_driver_manager import dbapi


@pytest.fixture(autouse=True)
def objects(connect):
    """They are made by another connection than the one that lists them."""
    with connect().cursor() as cursor:
        cursor.executescript("""
            create schema shop;
            create schema empty;
            create table shop.sales (id bigint not null, price decimal(10, 2), `a note` string);
            create view shop.sale_ids as select id from shop.sales;
            create table days (day date);
        """)


def tables(db, **filters):
    catalogs = db.adbc_get_objects(**filters).read_all().to_pylist()
    return {
        (schema["db_schema_name"], table["table_name"]): table
        for catalog in catalogs
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
    }


def test_the_driver_says_what_it_is(db):
    info = db.adbc_get_info()
    assert (info["vendor_name"], info["driver_adbc_version"]) == ("Photic", 1_001_000)
    assert db.adbc_get_table_types() == ["TABLE", "VIEW"]


def test_a_depth_leaves_out_what_is_below_it(db):
    def at(depth):
        [catalog] = db.adbc_get_objects(depth=depth).read_all().to_pylist()
        return catalog

    assert at("catalogs") == {"catalog_name": "spark_catalog", "catalog_db_schemas": None}
    assert at("db_schemas")["catalog_db_schemas"] == [
        {"db_schema_name": name, "db_schema_tables": None} for name in ("default", "empty", "shop")
    ]
    assert [it["table_columns"] for it in tables(db, depth="tables").values()] == [None] * 3


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({}, ["days", "sale_ids", "sales"]),
        ({"catalog_filter": "other"}, []),
        ({"db_schema_filter": "sh%"}, ["sale_ids", "sales"]),
        ({"table_name_filter": "SALE_"}, ["sales"]),
        ({"table_types_filter": ["VIEW"]}, ["sale_ids"]),
    ],
)
def test_filters(db, filters, names):
    assert sorted(name for _, name in tables(db, **filters)) == names


def test_columns(db):
    def columns(**filters):
        facts = ["column_name", "ordinal_position", "xdbc_type_name", "xdbc_data_type"]
        facts += ["xdbc_decimal_digits", "xdbc_is_nullable"]
        table = tables(db, **filters)["shop", "sales"]
        return [tuple(column[fact] for fact in facts) for column in table["table_columns"]]

    assert columns() == [
        ("id", 1, "BIGINT", -5, None, "NO"),
        ("price", 2, "DECIMAL(10,2)", 3, 2, "YES"),
        ("a note", 3, "STRING", 12, None, "YES"),
    ]
    assert columns(column_name_filter="pr%") == columns()[1:2]


def test_a_table_has_its_schema_with_its_not_null(db):
    assert db.adbc_get_table_schema("sales", db_schema_filter="shop") == pa.schema(
        [("id", pa.int64(), False), ("price", pa.decimal128(10, 2)), ("a note", pa.string())]
    )


@pytest.mark.parametrize(
    ("table", "filters"),
    [("sales", {}), ("days", {"db_schema_filter": "shop"}), ("days", {"catalog_filter": "other"})],
)
def test_a_missing_table_is_not_found(db, table, filters):
    with pytest.raises(dbapi.ProgrammingError, match="NOT_FOUND"):
        db.adbc_get_table_schema(table, **filters)


def test_the_current_schema_can_be_set(db, rows):
    assert (db.adbc_current_catalog, db.adbc_current_db_schema) == ("spark_catalog", "default")
    db.adbc_current_db_schema = "shop"
    assert db.adbc_current_db_schema == "shop"
    assert rows("select count(*) from sales") == [(0,)]
    assert len(tables(db)) == 3
    with pytest.raises(dbapi.ProgrammingError, match="nowhere"):
        db.adbc_current_db_schema = "nowhere"
