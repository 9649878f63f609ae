//! The lists in `docs/reference/functions.md` are the registry's.
//! `PHOTIC_BLESS=1` writes them afresh.

use std::fmt::Write;

use photic_expr::aggregates::AggregateFunction;
use photic_expr::{Definition, Dialect};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/functions.md");
const MARK: &str = "<!-- The rest is generated from the registry. -->\n";

/// One line of a table, and the dialects that have it.
struct Entry {
    family: String,
    cells: String,
    dialects: Vec<&'static str>,
}

fn cells(usage: &str, aliases: &[String], summary: &str) -> String {
    let names = aliases.iter().map(|alias| format!(", `{alias}`")).collect::<String>();
    [format!("`{usage}`{names}"), summary.to_owned()].map(|it| it.replace('|', r"\|")).join(" | ")
}

fn lists() -> String {
    let mut entries = Vec::<Entry>::new();
    for (name, dialect) in [("DataFusion", Dialect::datafusion()), ("Spark", Dialect::spark())] {
        let scalar = |it: &Definition| {
            (it.family().to_owned(), cells(&it.usage(), &it.names()[1..], it.summary()))
        };
        let aggregate = |it: &AggregateFunction| {
            ("Aggregates".to_owned(), cells(&it.usage(), &it.names()[1..], it.summary()))
        };
        let all = dialect.functions().map(scalar).chain(dialect.aggregates().map(aggregate));
        for (family, cells) in all {
            match entries.iter_mut().find(|entry| entry.cells == cells) {
                Some(entry) => entry.dialects.push(name),
                None => entries.push(Entry { family, cells, dialects: vec![name] }),
            }
        }
    }
    let mut text = String::new();
    while let Some(family) = entries.first().map(|entry| entry.family.clone()) {
        writeln!(text, "\n## {family}\n\n| Function | Gives | Dialect |\n| --- | --- | --- |")
            .unwrap();
        let mut members: Vec<_> = entries.extract_if(.., |entry| entry.family == family).collect();
        members.sort_by(|a, b| a.cells.cmp(&b.cells));
        for Entry { cells, dialects, .. } in members {
            let dialect = if let [only] = dialects[..] { only } else { "Both" };
            writeln!(text, "| {cells} | {dialect} |").unwrap();
        }
    }
    text
}

#[test]
fn the_manual_lists_the_registry() {
    let manual = std::fs::read_to_string(MANUAL).unwrap();
    let (prose, listed) = manual.split_once(MARK).expect("the manual has its mark");
    if std::env::var_os("PHOTIC_BLESS").is_some() {
        return std::fs::write(MANUAL, format!("{prose}{MARK}{}", lists())).unwrap();
    }
    assert!(listed == lists(), "the lists are out of date; run this with PHOTIC_BLESS=1");
}
