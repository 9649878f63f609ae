"""Photic against the real Unity Catalog server, which decides who may do what."""

import pytest

import s3
from engines import Refusal


def test_a_user_is_refused_until_each_privilege_is_granted(sql, catalog, on_disk):
    schema, (user, token), admin = catalog.new_schema(), catalog.new_user(), catalog.admin
    parent, sales = schema.split(".")[0], f"{schema}.sales"
    sql(admin, f"create table {sales} location '{on_disk.location}' as select 7 as n")

    for privilege, kind, name in [
        ("USE CATALOG", "catalog", parent),
        ("USE SCHEMA", "schema", schema),
        ("SELECT", "table", sales),
    ]:
        with pytest.raises(Refusal, match=f"read {sales}; ask for {privilege} on {name}"):
            sql(token, f"select * from {sales}")
        sql(admin, f"grant {privilege} on {kind} {name} to `{user}`")
    assert sql(token, f"select n from {sales.upper()}") == [(7,)]

    for change in [f"insert into {sales} values (8)", f"vacuum {sales}", f"delete from {sales}"]:
        with pytest.raises(Refusal, match=f"MODIFY on {sales}"):
            sql(token, change)
    for act in [f"drop table {sales}", f"grant modify on {sales} to `{user}`"]:
        with pytest.raises(Refusal, match=f"ownership of {sales}"):
            sql(token, act)
    sql(admin, f"grant modify on table {sales} to '{user}'")
    assert sql(admin, f"show grants `{user}` on table {sales}") == [
        (user, "MODIFY"),
        (user, "SELECT"),
    ]
    script = f"insert into {sales} select n + 1 from {sales}; select sum(n) from {sales}"
    assert sql(token, script) == [(15,)]

    sql(admin, f"revoke select on {sales} from `{user}`")
    for query in [
        f"from {sales}",
        f"from {sales} version as of 0",
        f"from table_changes('{sales}', 0)",
    ]:
        with pytest.raises(Refusal, match=f"SELECT on {sales}"):
            sql(token, f"select * {query}")
    for bad in ["", "not-a-token"]:
        with pytest.raises(Refusal, match="token"):
            sql(bad, f"select * from {sales}")


def test_tables_are_registered_listed_changed_and_dropped(sql, catalog, tmp_path):
    schema, admin = catalog.new_schema(), catalog.admin
    first, again, place = f"{schema}.first", f"{schema}.again", f"location '{tmp_path}/a b'"
    columns = "(id int, price decimal(9, 2), tags array<string>, day date)"
    sql(admin, f"create table {first} {columns} partitioned by (day) {place}")
    with pytest.raises(Refusal, match="already"):
        sql(admin, f"create table {first} location '{tmp_path}/other' as select 1 as id")
    assert not (tmp_path / "other").exists()

    script = f"""
        create table if not exists {first} (id int) {place};
        with new as (select 1 as id) merge into {first} using new on first.id = new.id
            when not matched then insert (id) values (id);
        alter table {first} add column note string;
        update {first} set note = 'x';
        drop table {first};
        drop table if exists {first};
        create table {again} {place};
        select id, note from {again};
        show tables in {schema};
        show schemas in {schema.split(".")[0]}"""
    assert sql(admin, script) == [(1, "x"), ("again",), ("gold",)]
    assert sql(
        admin, f"create or replace table {again} as select 2 as n; select n from {again}"
    ) == [(2,)]
    assert len(sql(admin, f"describe history {again}")) == 5
    assert (schema.split(".")[0],) in sql(admin, "show catalogs")
    with pytest.raises(Refusal, match="not found.*check the name"):
        sql(admin, f"select * from {first}")


def test_a_name_that_is_refused_costs_no_rows(sql, catalog, tmp_path):
    schema, (user, token), admin = catalog.new_schema(), catalog.new_user(), catalog.admin
    place = f"location '{tmp_path}/sales'"
    sql(admin, f"create table {schema}.sales {place} as select 7 as n")
    sql(admin, f"grant use catalog on {schema.split('.')[0]} to '{user}'")
    sql(admin, f"grant use schema on {schema} to '{user}'")
    for name in [f"{schema}.sales", f"{schema}.other", f"{schema}_typo.sales"]:
        with pytest.raises(Refusal):
            sql(token, f"create or replace table {name} {place} as select 0 as n")
    assert sql(admin, f"select n from {schema}.sales") == [(7,)]

    new = f"create table {schema}.new location '{tmp_path}/new'"
    with pytest.raises(Refusal, match=f"CREATE TABLE on {schema}"):
        sql(token, f"{new} as select 1 as n")
    sql(admin, f"grant create table on {schema} to '{user}'")
    assert sql(token, f"{new}; select n from {schema}.new") == [(1,)]


def test_names_that_the_server_matches_by_case(sql, catalog, tmp_path):
    schema, (user, token) = catalog.new_schema("C", "Gold"), catalog.new_user()
    admin, parent, lower = catalog.admin, schema.split(".")[0], schema.lower()
    script = f"""
        create table {lower}.Sales location '{tmp_path}/one' as select 1 as n;
        grant use catalog on catalog {parent.upper()} to '{user}';
        grant use schema on schema {lower} to '{user}';
        grant select on {lower}.sales to '{user}';
        insert into {lower}.SALES select n + 1 from {schema}.Sales;
        update {schema}.Sales set n = n * 10;
        show tables in {lower};
        show grants on {lower}.sales"""
    assert sql(admin, script) == [("Sales",), (user, "SELECT")]
    for name in [f"{schema}.Sales", f"{lower}.sales"]:
        assert sql(token, f"select sum(n) from {name}") == [(30,)]
    with pytest.raises(Refusal, match=f"MODIFY on {schema}.Sales"):
        sql(token, f"delete from {lower}.sales")
    with pytest.raises(Refusal, match="already"):
        sql(admin, f"create table {schema}.SALES location '{tmp_path}/two' as select 2 as n")

    sql(admin, f"create table two location '{tmp_path}/two' as select 2 as n")
    twin = {"catalog_name": parent, "schema_name": "Gold", "name": "SALES", "columns": []}
    twin |= {"table_type": "EXTERNAL", "data_source_format": "DELTA"}
    catalog.post("2.1/unity-catalog/tables", twin | {"storage_location": f"{tmp_path}/two"})
    script = f"select sum(n) from {schema}.Sales; select sum(n) from {schema}.SALES"
    assert sql(admin, script) == [(30,), (2,)]
    with pytest.raises(Refusal, match="could be"):
        sql(admin, f"drop table {schema}.sales")
    with pytest.raises(Refusal, match="differ only in case"):
        sql(admin, f"insert into {schema}.Sales select * from {schema}.SALES")
    view = f"create view other as select * from {schema}.SALES"
    with pytest.raises(Refusal, match="differ only in case"):
        sql(admin, f"{view}; insert into {schema}.Sales select * from other")
    with pytest.raises(Refusal, match="differ only in case"):
        sql(admin, f"{view}; select * from other union all select * from {schema}.Sales")
    script = f"""
        create table other as select * from {schema}.SALES;
        insert into {schema}.Sales select * from other;
        drop table {schema}.SALES;
        select sum(n) from {schema}.sales"""
    assert sql(admin, script) == [(32,)]


def test_a_list_of_several_pages(sql, catalog):
    parent = catalog.new_schema().split(".")[0]
    for number in range(120):
        catalog.post("2.1/unity-catalog/schemas", {"name": f"s{number}", "catalog_name": parent})
    assert len(set(sql(catalog.admin, f"show schemas in {parent}"))) == 121


def test_a_reader_needs_no_keys_of_its_own(sql, catalog, minio, on_s3):
    sales = f"{catalog.new_schema()}.sales"
    flags = [f"--storage-option={key}={value}" for key, value in s3.storage_options(minio).items()]
    sql(catalog.admin, f"create table {sales} location '{on_s3.location}' as select 7 as n", *flags)
    keyless = [flag for flag in flags if "access_key" not in flag.lower()]
    assert len(keyless) == len(flags) - 2
    script = f"update {sales} set n = 8; select n from {sales}"
    assert sql(catalog.admin, script, *keyless) == [(8,)]
