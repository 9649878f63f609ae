//! The plan builder and the rewrites, on tables whose statistics are made up.

mod builder;
mod plans;
mod random;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use photic_expr::Value;
use photic_expr::source::{ColumnStatistics, MorselSource, Morsels, ScanRequest, Statistics};

use photic_operators::Result;
use photic_plan::{Node, Plan};

#[derive(Debug)]
struct Described {
    name: String,
    rows: Arc<dyn MorselSource>,
    statistics: Statistics,
    prefers_probe_side: bool,
}

/// A scan like `scan`, under another name and with the given statistics.
fn described(name: &str, scan: &Plan, statistics: Statistics) -> Plan {
    let Node::Scan(scan) = scan.node() else { panic!("{scan} is not a scan") };
    let rows = scan.source.clone();
    let source = Described { name: name.into(), rows, statistics, prefers_probe_side: false };
    Plan::scan_morsels(Arc::new(source)).unwrap()
}

/// A scan like `plan`, of a source that prefers the probe side.
fn probed(plan: &Plan) -> Plan {
    let Node::Scan(scan) = plan.node() else { panic!("{plan} is not a scan") };
    let (name, rows) = (scan.source.name(), scan.source.clone());
    let statistics = rows.statistics(&Vec::from_iter(0..plan.width()));
    Plan::scan_morsels(Arc::new(Described { name, rows, statistics, prefers_probe_side: true }))
        .unwrap()
}

impl MorselSource for Described {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    fn statistics(&self, columns: &[usize]) -> Statistics {
        let columns: Vec<ColumnStatistics> =
            columns.iter().map(|&column| self.statistics.columns[column].clone()).collect();
        Statistics { columns, ..self.statistics }
    }

    fn prefers_probe_side(&self) -> bool {
        self.prefers_probe_side
    }

    fn scan(&self, request: ScanRequest) -> Result<Morsels> {
        self.rows.scan(request)
    }
}

/// An empty table said to have `rows` rows. Each column holds integers from 1 to its bound, or text
/// if that is 0.
fn table(name: &str, rows: u64, columns: &[(&str, i128)]) -> Plan {
    let field = |&(name, max): &(&str, i128)| {
        Field::new(name, if max == 0 { DataType::Utf8 } else { DataType::Int32 }, name != "id")
    };
    let range = |&(_, max): &(&str, i128)| ColumnStatistics {
        min: (max > 0).then_some(Value::Int(1)),
        max: (max > 0).then_some(Value::Int(max)),
        ..ColumnStatistics::default()
    };
    let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
    let columns = columns.iter().map(range).collect();
    let statistics = Statistics { rows: Some(rows), exact_rows: true, columns };
    described(name, &Plan::from_batches(Arc::new(schema), Vec::new()).unwrap(), statistics)
}
