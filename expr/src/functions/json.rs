//! Functions of JSON text.

use photic_kernels::Error;

use super::family::Family;
use crate::compute::json::{JsonPath, unescaped};
use crate::compute::text::{Piece, pieces};
use crate::function::Kernel;
use crate::registry::Definition;
use crate::registry::Param::Text;

pub(super) fn define(family: &mut Family<'_>) {
    family.datafusion(
        Definition::named(
            "json_extract_string",
            "The value at a constant `path`, such as `$.items[0].name`: a string without its quotes, and any \
             other as it is written. NULL if that is `null` or missing, or if `json` is broken before its end.",
        )
        .aliases(["get_json_object"])
        .takes([("json", Text), ("path", Text)])
        .cannot_fail()
        .cost(200)
        .kernel(|site| {
            let text = site.args[1].required_text("a JSON path")?;
            let wrong = || Error::InvalidPlan(format!("'{text}' is no path to one value; write one such as $.items[0].name"));
            let path = JsonPath::parse(text).ok_or_else(wrong)?;
            Ok(Kernel::new(move |call| pieces(call, |json, _| Ok(text_at(&path, json)))))
        }),
    );
}

fn text_at(path: &JsonPath, json: &[u8]) -> Piece {
    let Some(value) = path.find(json) else { return Piece::Null };
    match &json[value.clone()] {
        b"null" => Piece::Null,
        string @ [b'"', ..] if string.contains(&b'\\') => {
            unescaped(string).map_or(Piece::Null, |it| Piece::New(it.into()))
        }
        [b'"', ..] => Piece::Bytes(value.start + 1..value.end - 1),
        _ => Piece::Bytes(value),
    }
}
