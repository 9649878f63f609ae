//! The list of functions in `docs/reference/sql.md` is what `SHOW FUNCTIONS` gives.
//! `PHOTIC_BLESS=1` writes it afresh.

use photic_datafusion::Session;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/sql.md");
const MARK: &str = "<!-- The rest is generated from SHOW FUNCTIONS. -->\n";

#[tokio::test]
async fn the_manual_lists_each_function_that_can_be_called() {
    let session = Session::new();
    let rows = session.sql("show functions").await.unwrap().collect_batches().await.unwrap();
    let names = crate::cells(&rows).concat();
    for name in &names {
        let error = session.sql(&format!("select `{name}`()")).await.err().map(|it| it.to_string());
        assert!(!error.unwrap_or_default().contains("there is no function"), "{name}");
    }

    let by_letter = names.chunk_by(|a, b| a[..1] == b[..1]);
    let lists: String = by_letter.map(|names| format!("\n`{}`\n", names.join("`, `"))).collect();
    let manual = std::fs::read_to_string(MANUAL).unwrap();
    let (prose, listed) = manual.split_once(MARK).expect("the manual has its mark");
    match std::env::var_os("PHOTIC_BLESS") {
        Some(_) => std::fs::write(MANUAL, format!("{prose}{MARK}{lists}")).unwrap(),
        None => assert!(listed == lists, "the list is out of date; run this with PHOTIC_BLESS=1"),
    }
}
