//! What the user says of text files, where they cannot speak for themselves.

use clap::Args;
use encoding_rs::Encoding;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "CSV and JSON Lines")]
pub(crate) struct TextOptions {
    /// The files' encoding, such as windows-1252 [default: what a BOM says, or else UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub(super) encoding: Option<&'static Encoding>,

    /// The character between fields, or `tab` [default: whichever of , ; | and tab fits]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    pub(super) delimiter: Option<char>,

    /// How many lines come before the header [default: any title]
    #[arg(long, value_name = "N")]
    pub(super) skip_rows: Option<u64>,

    /// A field that means NULL, as an empty one does, such as N/A
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) nulls: Vec<String>,

    /// Read 01/02/2026 as the first of February
    #[arg(long, conflicts_with = "month_first")]
    pub(super) day_first: bool,

    /// Read 01/02/2026 as the second of January
    #[arg(long)]
    pub(super) month_first: bool,

    /// Read 1.234 as less than two, and 1,234 as over a thousand
    #[arg(long, conflicts_with = "decimal_comma")]
    pub(super) decimal_point: bool,

    /// Read 1,234 as less than two, and 1.234 as over a thousand
    #[arg(long)]
    pub(super) decimal_comma: bool,
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("expected a name such as utf-8, utf-16le, windows-1250 or shift_jis")
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text.parse() {
        _ if text == "tab" || text == "\\t" => Ok('\t'),
        Ok(character) if !matches!(character, '"' | '\r' | '\n') => Ok(character),
        _ => Err("expected one character other than a quote, or `tab`"),
    }
}
