//! The flags for CSV and JSON. These comments are their `--help`.

use clap::Args;
use photic_formats::{DateOrder, DecimalMark, Delimiter, Encoding, ReadOptions};

#[derive(Args, Clone)]
#[command(next_help_heading = "CSV and JSON")]
pub(crate) struct TextArguments {
    /// The files' encoding, such as windows-1252 [default: what a BOM says, or else UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,

    /// The character between fields, or `tab` [default: whichever of , ; | and tab fits]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,

    /// How many lines come before the header [default: any title]
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,

    /// The first row is data, and the columns are _c0, _c1 and so on
    #[arg(long)]
    no_header: bool,

    /// A field that means NULL, as an empty one does, such as N/A
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,

    /// Read 01/02/2026 as the first of February
    #[arg(long, conflicts_with = "month_first")]
    day_first: bool,

    /// Read 01/02/2026 as the second of January
    #[arg(long)]
    month_first: bool,

    /// Read 1.234 as less than two, and 1,234 as over a thousand
    #[arg(long, conflicts_with = "decimal_comma")]
    decimal_point: bool,

    /// Read 1,234 as less than two, and 1.234 as over a thousand
    #[arg(long)]
    decimal_comma: bool,
}

impl From<TextArguments> for ReadOptions {
    fn from(given: TextArguments) -> Self {
        let order = given.day_first.then_some(DateOrder::DayFirst);
        let order = order.or(given.month_first.then_some(DateOrder::MonthFirst));
        let mark = given.decimal_point.then_some(DecimalMark::Point);
        let mark = mark.or(given.decimal_comma.then_some(DecimalMark::Comma));

        let mut options = Self::new().as_flags().header(!given.no_header);
        options = given.nulls.into_iter().fold(options, Self::null);
        options = given.encoding.into_iter().fold(options, Self::encoding);
        options = given.delimiter.into_iter().fold(options, Self::delimiter);
        options = given.skip_rows.into_iter().fold(options, Self::skip_rows);
        options = order.into_iter().fold(options, Self::date_order);
        mark.into_iter().fold(options, Self::decimal_mark)
    }
}
