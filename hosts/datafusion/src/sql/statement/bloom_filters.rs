//! ```sql
//! CREATE BLOOMFILTER INDEX ON [TABLE] name FOR COLUMNS (column [OPTIONS (...)], ...) [OPTIONS (...)]
//! DROP BLOOMFILTER INDEX ON [TABLE] name [FOR COLUMNS (column, ...)]
//! ```
//!
//! The option `fpp` is the chance of a false positive. `numItems` is taken and not needed, since
//! each filter is sized for the values of its row group.

use datafusion::sql::sqlparser::ast::ObjectName;
use datafusion::sql::sqlparser::parser::Parser;
use photic::Alter;

use super::properties::parse_property;
use crate::sql::error::Error;
use crate::sql::syntax::words::{
    Parsed, expect_words, is_word, parse_list, parse_word, parse_words,
};

/// The table, and the change to it.
pub(super) fn parse(parser: &mut Parser) -> Parsed<(ObjectName, Alter)> {
    let creates = parse_words(parser, &["CREATE", "BLOOMFILTER"]);
    if !creates && !parse_words(parser, &["DROP", "BLOOMFILTER"]) {
        return Ok(None);
    }
    expect_words(parser, &["INDEX", "ON"])?;
    parse_word(parser, "TABLE");
    let table = parser.parse_object_name(false)?;
    if !creates && !is_word(&parser.peek_token_ref().token, "FOR") {
        return Ok(Some((table, Alter::new().drop_bloom_filters())));
    }
    expect_words(parser, &["FOR", "COLUMNS"])?;
    let column = |parser: &mut Parser| {
        Ok::<_, Error>((parser.parse_identifier()?.value, parse_chance(parser)?))
    };
    let (columns, shared) = (parse_list(parser, column)?, parse_chance(parser)?);
    let step = |alter: Alter, (column, own): (String, Option<f64>)| match creates {
        true => alter.add_bloom_filter(column, own.or(shared)),
        false => alter.drop_bloom_filter(column),
    };
    Ok(Some((table, columns.into_iter().fold(Alter::new(), step))))
}

fn parse_chance(parser: &mut Parser) -> Parsed<f64> {
    let options = parse_word(parser, "OPTIONS").then(|| parse_list(parser, parse_property));
    let mut chance = None;
    for (key, value) in options.transpose()?.unwrap_or_default() {
        match (&*key.to_lowercase(), value.parse()) {
            ("fpp", Ok(number)) => chance = Some(number),
            ("numitems" | "maxexpectedfpp", Ok(_)) => {}
            _ => {
                let cause = format!("a Bloom filter has no option {key} = {value}");
                return Err(Error::invalid(format!("{cause}; give a chance, such as fpp = 0.01")));
            }
        }
    }
    Ok(chance)
}
