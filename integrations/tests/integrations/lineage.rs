use std::sync::Arc;

use photic::Location;
use photic::object_store::memory::InMemory;
use photic_integrations::lineage::Dataset;

fn at(url: &str) -> Dataset {
    Dataset::at(&Location::in_store(Arc::new(InMemory::new()), url).unwrap())
}

#[test]
fn a_table_has_one_name_under_each_scheme_of_its_store() {
    assert_eq!(at("s3a://lake/sales/"), at("s3://lake/sales"));
    assert_ne!(at("gs://lake/sales"), at("s3://lake/sales"));
    let azure = at("abfss://lake@shop.dfs.core.windows.net/sales");
    assert_eq!(at("abfs://lake@shop.dfs.core.windows.net/sales"), azure);
    assert_eq!(at("az://lake@shop.blob.core.windows.net/sales"), azure);
}
