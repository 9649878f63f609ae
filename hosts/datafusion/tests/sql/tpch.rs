//! All 22 TPC-H queries, against DataFusion's own reader and operators on the same tables.

use photic::WriteOptions;
use photic::arrow::array::RecordBatchReader;
use photic_datafusion::split_script;
use tempfile::TempDir;
use tpchgen::generators::*;
use tpchgen::q_and_a::queries::query;
use tpchgen_arrow::*;

const SCALE: f64 = 0.01;

/// Values for each query's template, chosen so that every query returns rows at this scale.
const PARAMETERS: [&str; 22] = [
    "75",
    "15,BRASS,EUROPE",
    "MACHINERY,1995-03-07",
    "1994-02-01",
    "AMERICA,1995-01-01",
    "1996-01-01,0.04,25",
    "FRANCE,GERMANY",
    "PERU,AMERICA,PROMO PLATED TIN",
    "olive",
    "1994-04-01",
    "JAPAN,0.001",
    "RAIL,FOB,1996-01-01",
    "pending,deposits",
    "1996-03-01",
    "1995-04-01",
    "Brand#21,SMALL PLATED,1,7,12,20,28,33,41,50",
    "Brand#13,JUMBO PKG",
    "270",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "ROMANIA",
    "11,14,19,21,26,30,33",
];

fn text(number: usize) -> String {
    let mut sql = query(number as i32).unwrap().replace(":s", "").replace("day (3)", "day");
    let values: Vec<_> = PARAMETERS[number - 1].split(',').collect();
    // From the last, since `:10` starts with `:1`.
    for (at, value) in values.iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", at + 1), value);
    }
    sql
}

#[tokio::test]
async fn every_query_is_all_ours_and_agrees_with_datafusion() {
    let tables: [(_, Box<dyn RecordBatchReader>); 8] = [
        ("customer", Box::new(CustomerArrow::new(CustomerGenerator::new(SCALE, 1, 1)))),
        ("lineitem", Box::new(LineItemArrow::new(LineItemGenerator::new(SCALE, 1, 1)))),
        ("nation", Box::new(NationArrow::new(NationGenerator::new(SCALE, 1, 1)))),
        ("orders", Box::new(OrderArrow::new(OrderGenerator::new(SCALE, 1, 1)))),
        ("part", Box::new(PartArrow::new(PartGenerator::new(SCALE, 1, 1)))),
        ("partsupp", Box::new(PartSuppArrow::new(PartSuppGenerator::new(SCALE, 1, 1)))),
        ("region", Box::new(RegionArrow::new(RegionGenerator::new(SCALE, 1, 1)))),
        ("supplier", Box::new(SupplierArrow::new(SupplierGenerator::new(SCALE, 1, 1)))),
    ];
    let (folder, ours, theirs) =
        (TempDir::new().unwrap(), crate::in_datafusions_sql(), crate::on_datafusion(2));
    for (name, rows) in tables {
        let partitions = (name == "lineitem").then_some("l_returnflag");
        let options = WriteOptions::new().row_group_rows(5000).partition_by(partitions);
        let (path, schema) = (folder.path().join(name), rows.schema());
        crate::create(&path, &schema, rows.map(Result::unwrap).collect(), &options).await;
        ours.register(name, path.as_path()).await.unwrap();
        theirs.register(name, path.as_path()).await.unwrap();
    }

    for number in 1..=22 {
        let mut has_values = false;
        for sql in split_script(&text(number)).0 {
            let (mut actual, mut expected) =
                (ours.sql(sql).await.unwrap(), theirs.sql(sql).await.unwrap());
            let cells = crate::cells(&actual.collect_batches().await.unwrap());
            assert_eq!(
                cells,
                crate::cells(&expected.collect_batches().await.unwrap()),
                "query {number}"
            );
            assert_eq!(actual.schema().fields(), expected.schema().fields(), "query {number}");
            assert_eq!(actual.statistics().fallbacks(), 0, "query {number}");
            has_values |= cells.iter().flatten().any(|cell| cell != "NULL");
        }
        assert!(has_values, "query {number} proves little: it has no rows");
    }
}
