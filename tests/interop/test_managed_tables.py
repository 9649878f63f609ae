"""Tables whose commits the real Unity Catalog server ratifies."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import s3
from engines import Refusal, Table


@pytest.fixture
def schema(catalog):
    return catalog.new_schema()


@pytest.fixture
def run(sql, catalog):
    return partial(sql, catalog.admin)


def place_of(catalog, name):
    return Table(catalog.describe(name)["metadata"]["location"].removeprefix("file://"))


def test_a_table_is_created_changed_and_dropped(run, photic, catalog, schema):
    t = f"{schema}.t"
    script = f"""
        create table {t} partitioned by (p) tblproperties (a = 'b', c = 'd') as
            select id, int(id % 2) p, map('k', array(1.5)) m from range(4);
        insert into {t} (id, p) values (9, 0);
        update {t} set id = id + 10 where id = 1;
        delete from {t} where id = 2;
        alter table {t} add column note string;
        alter table {t} unset tblproperties (a);
        checkpoint {t};
        merge into {t} using (select 3 id) s on t.id = s.id when matched then update set note = 'x'"""
    run(script)
    assert run(f"select sum(id), count(note) from {t}") == [(23, 1)]
    assert run(f"select sum(id) from {t} version as of 1") == [(15,)]
    assert len(run(f"describe history {t}")) == 7

    known = catalog.describe(t)
    assert (known["latest-table-version"], known.get("commits") or []) == (6, [])
    assert [it["name"] for it in known["metadata"]["columns"]["fields"]] == ["id", "p", "m", "note"]
    assert {"a", "c"} & set(known["metadata"]["properties"]) == {"c"}

    with pytest.raises(Refusal, match="catalog-managed"):
        photic.sql(place_of(catalog, t), "insert into t (id) values (1)")
    for change in [f"vacuum {t}", f"optimize {t}"]:
        with pytest.raises(Refusal, match="catalog"):
            run(change)
    with pytest.raises(Refusal, match="already"):
        run(f"create table {t} (id int)")
    script = f"""
        create table {schema}.copy deep clone {t};
        create or replace table {t} as select 1 n;
        select sum(id) + (select n from {t}) from {schema}.copy;
        drop table {t};
        show tables in {schema}"""
    assert run(script) == [(24,), ("copy",)]


def test_the_catalog_decides_what_is_a_commit(run, catalog, schema):
    t = f"{schema}.t"
    run(f"create table {t} as select 1 id; insert into {t} values (2)")
    log = place_of(catalog, t).folder / "_delta_log"
    first, second = (log / f"{version:020}.json" for version in (1, 2))

    # A writer has had a commit ratified, and has died before it could publish it.
    staged = log / "_staged_commits" / f"{2:020}.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json"
    time = catalog.describe(t)["metadata"]["last-commit-timestamp-ms"] + 60_000
    [path] = [line for line in first.read_text().split('"') if line.endswith(".parquet")]
    staged.write_text(
        f'{{"commitInfo":{{"inCommitTimestamp":{time}}}}}\n'
        f'{{"remove":{{"path":"{path}","dataChange":true}}}}\n'
    )
    assert run(f"select sum(id) from {t}") == [(3,)]
    commit = {"version": 2, "timestamp": time, "file-modification-timestamp": time}
    commit |= {"file-name": staged.name, "file-size": staged.stat().st_size}
    catalog.update(t, {"action": "add-commit", "commit": commit})
    # Another has gone round the catalog.
    (log / f"{3:020}.json").write_text("nonsense")
    assert run(f"select sum(id) from {t}") == [(1,)]
    (log / f"{3:020}.json").unlink()
    assert run(f"insert into {t} values (4); select sum(id) from {t}") == [(5,)]
    assert second.read_bytes() == staged.read_bytes()


def test_a_property_that_only_the_catalog_has_stays(run, catalog, schema):
    t = f"{schema}.t"
    run(f"create table {t} tblproperties (a = 'b') as select 1 id")
    catalog.update(t, {"action": "set-properties", "updates": {"steward": "sales"}})
    run(f"alter table {t} add column note string; alter table {t} unset tblproperties (a)")
    assert {"a", "steward"} & set(catalog.describe(t)["metadata"]["properties"]) == {"steward"}


def test_racing_writers_lose_nothing(run, schema):
    t = f"{schema}.t"
    run(f"create table {t} as select 0 id, 0 n")
    changes = [f"update {t} set n = n + 1 where id = 0", f"insert into {t} values (1, 0)"] * 6
    with ThreadPoolExecutor(len(changes)) as threads:
        list(threads.map(run, changes))
    assert run(f"select sum(n), count(*) from {t}") == [(6, 7)]


def test_an_answer_that_is_lost_commits_once(run, catalog, schema):
    t, lost = f"{schema}.t", []
    run(f"create table {t} as select 1 id")

    def gate(request):
        request.forward()
        is_first_commit = request.method == "POST" and "/delta/" in request.path and not lost
        lost.extend([request] * is_first_commit)
        return not is_first_commit

    with s3.proxy(int(catalog.url.rpartition(":")[2]), gate) as port:
        run(f"insert into {t} values (2)", f"--catalog=http://{s3.HOST}:{port}")
    assert lost and run(f"select sum(id) from {t}") == [(3,)]


def test_a_reader_cannot_commit(sql, run, catalog, schema):
    t, (user, token) = f"{schema}.t", catalog.new_user()
    grants = [f"use catalog on {schema.split('.')[0]}", f"use schema on {schema}", f"select on {t}"]
    run(f"create table {t} as select 1 id;" + ";".join(f"grant {it} to '{user}'" for it in grants))
    assert sql(token, f"select id from {t}") == [(1,)]
    with pytest.raises(Refusal, match="MODIFY"):
        sql(token, f"delete from {t}")
    with pytest.raises(Refusal, match="CREATE TABLE"):
        sql(token, f"create table {schema}.mine (id int)")


def test_a_stream_takes_names(run, photic, catalog, schema):
    source, target = f"{schema}.source", f"{schema}.target"
    run(f"create table {source} as select 1 id; create table {target} (id int)")
    stream = [photic.binary, "stream", source, target, "--sql=select id * 2 id from source"]
    stream += ["--app-id=doubler", "--once", f"--catalog={catalog.url}"]
    for total in [2, 22]:
        subprocess.run(stream, env=os.environ | {"PHOTIC_CATALOG_TOKEN": catalog.admin}, check=True)
        assert run(f"select sum(id) from {target}") == [(total,)]
        run(f"insert into {source} values (10)")
