//! The paths of `variant_get`, such as `$.items[0]['unit price']`.

use photic_kernels::{Error, Result};

use crate::functions::spark::variant_format::decoding::{Content, Variant};

pub(super) enum Step {
    Field(String),
    Item(usize),
}

pub(super) fn parse(path: &str) -> Result<Vec<Step>> {
    let steps = path.strip_prefix('$').and_then(|mut rest| {
        std::iter::from_fn(|| (!rest.is_empty()).then(|| step(&mut rest))).collect()
    });
    steps.ok_or_else(|| {
        Error::InvalidValue(format!(
            "'{path}' is no path into a variant; write one such as '$.items[0].name'"
        ))
    })
}

fn step(rest: &mut &str) -> Option<Step> {
    let between = |open, close| rest.strip_prefix(open)?.split_once(close);
    let step;
    (step, *rest) =
        if let Some((name, after)) = between("['", "']").or_else(|| between("[\"", "\"]")) {
            (Step::Field(name.into()), after)
        } else if let Some((index, after)) = between("[", "]") {
            (Step::Item(index.parse().ok().filter(|_| !index.starts_with('+'))?), after)
        } else {
            let name = rest.strip_prefix('.')?;
            let (name, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
            (Step::Field(Some(name).filter(|it| !it.is_empty())?.into()), after)
        };
    Some(step)
}

/// What `path` leads to, if anything.
pub(super) fn follow<'a>(mut value: Variant<'a>, path: &[Step]) -> Result<Option<Variant<'a>>> {
    for step in path {
        value = match (step, value.content()?) {
            (Step::Field(name), Content::Object(fields))
                if let Some(field) = fields.field(name)? =>
            {
                field
            }
            (&Step::Item(at), Content::Array(items)) if at < items.len => items.value(at)?,
            _ => return Ok(None),
        };
    }
    Ok(Some(value))
}
