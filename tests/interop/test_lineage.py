"""Events are read back into the models of `openlineage-python`, which refuse what they lack."""

import json

import pyarrow as pa
import pytest
from openlineage.client import event_v2 as events
from openlineage.client import facet_v2 as facets

from engines import Refusal, Table

columns = facets.column_lineage_dataset


def column_lineage(fields, **rest):
    def source(transformations, **rest):
        how = [columns.Transformation(**it) for it in transformations]
        return columns.InputField(transformations=how, **rest)

    fields = {
        name: columns.Fields(inputFields=[source(**it) for it in field["inputFields"]])
        for name, field in fields.items()
    }
    return columns.ColumnLineageDatasetFacet(fields=fields, **rest)


def schema(fields, **rest):
    fields = [facets.schema_dataset.SchemaDatasetFacetFields(**field) for field in fields]
    return facets.schema_dataset.SchemaDatasetFacet(fields=fields, **rest)


FACETS = {
    "columnLineage": column_lineage,
    "errorMessage": facets.error_message_run.ErrorMessageRunFacet,
    "schema": schema,
    "sql": facets.sql_job.SQLJobFacet,
    "version": facets.dataset_version_dataset.DatasetVersionDatasetFacet,
}


def with_facets(model, members):
    made = {}
    for name, facet in members["facets"].items():
        url = facet.pop("_schemaURL")
        made[name] = FACETS[name](producer=facet.pop("_producer"), **facet)
        # The same facet, though perhaps of an earlier version.
        assert url.rsplit("/", 3)[1:] == made[name]._schemaURL.rsplit("/", 3)[1:]
    return model(**members | {"facets": made})


def read(path):
    for line in path.read_text().splitlines():
        event = json.loads(line)
        url = event.pop("schemaURL")
        event["eventType"] = events.RunState(event["eventType"])
        event["run"] = with_facets(events.Run, event["run"])
        event["job"] = with_facets(events.Job, event["job"])
        event["inputs"] = [with_facets(events.InputDataset, it) for it in event["inputs"]]
        event["outputs"] = [with_facets(events.OutputDataset, it) for it in event["outputs"]]
        model = events.RunEvent(**event)
        assert model.schemaURL == url
        yield model


def sources(event):
    [output] = event.outputs
    return {
        name: {
            f"{it.name.rsplit('/', 1)[-1]}.{it.field} {it.transformations[0].subtype.lower()}"
            for it in field.inputFields
        }
        for name, field in output.facets["columnLineage"].fields.items()
    }


def test_statements_and_streams_tell_where_each_column_came_from(photic, tmp_path):
    sales, file = Table(str(tmp_path / "sales")), tmp_path / "lineage.jsonl"
    photic.write(sales, pa.table({"shop": [1, 1], "Price": [2, 3], "count": [4, 5]}))
    (tmp_path / "shops.csv").write_text("id,city\n1,Oslo\n")
    script = f"""
        create view joined as select city, price * count as amount from t join shops on shop = id;
        create table totals location '{tmp_path}/totals' as
            select city, sum(amount) as total from joined group by city;
        insert into totals (total, city) select price, 'x' from t version as of 0
            union all select (select max(count) from t), city from shops;
        merge into totals using (select id, upper(city) as big from shops) on city = big
            when matched then update set TOTAL = total + id
            when not matched then insert (city) values (big);
        select city from totals where total in (select count from t);
        copy (select case when shop > 0 then price end as p from t) to '{tmp_path}/out.csv';
        select 1 / (shop - 1) from t"""
    with pytest.raises(Refusal, match="zero"):
        photic.sql(sales, script, f"-tshops={tmp_path}/shops.csv", f"--lineage={file}")
    stream = ["stream", sales.location, f"{tmp_path}/copy", "--app-id=copier", "--once"]
    photic.run(
        photic.command(sales, *stream, "--sql=select shop as s from source", f"--lineage={file}")
    )

    found = list(read(file))
    starts, ends = found[::2], found[1::2]
    assert {it.eventType.value for it in starts} == {"START"}
    assert [it.run.runId for it in starts] == [it.run.runId for it in ends]
    assert [it.eventType.value for it in ends] == [*["COMPLETE"] * 6, "FAIL", "COMPLETE"]
    _, create, insert, merge, query, export, failure, copy = ends
    assert sources(create) == {
        "city": {"shops.csv.city identity"},
        "total": {"sales.Price aggregation", "sales.count aggregation"},
    }
    assert sources(insert) == {
        "city": {"shops.csv.city identity"},
        "total": {"sales.Price identity", "sales.count aggregation"},
    }
    assert sources(merge) == {
        "city": {"shops.csv.city transformation"},
        "total": {"totals.total transformation", "shops.csv.id transformation"},
    }
    assert merge.outputs[0].facets["version"].datasetVersion == "2"
    read_by_query = {(it.name, it.facets["version"].datasetVersion) for it in query.inputs}
    assert read_by_query == {(f"{tmp_path}/totals", "2"), (sales.location, "0")}
    assert export.outputs[0].name == f"{tmp_path}/out.csv"
    assert sources(export) == {"p": {"sales.shop conditional", "sales.Price transformation"}}
    assert "zero" in failure.run.facets["errorMessage"].message
    assert (copy.job.name, sources(copy)) == ("copier", {"s": {"sales.shop identity"}})
