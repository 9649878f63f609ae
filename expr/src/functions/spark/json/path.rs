//! The paths of `get_json_object`, such as `$.items[*].name`.

use crate::function::TextWriter;
use crate::functions::spark::json_tree::Json;

#[derive(PartialEq)]
pub(super) enum Step {
    Member(String),
    /// One whose name may be in another letter case.
    LikeMember(String),
    Item(usize),
    EachItem,
}

/// Whose rules a path follows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grammar {
    Function,
    /// That of `json:path`. A name after a dot matches in any case, and a wildcard always gives an array.
    Operator,
}

/// None if Spark would not read it, and then gives NULL.
pub(super) fn parse(path: &str, grammar: Grammar) -> Option<Vec<Step>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some((name, rest)) =
            rest.strip_prefix("['").and_then(|it| it.split_once("']"))
        {
            (Step::Member(name.into()), rest)
        } else if let Some((inside, rest)) =
            rest.strip_prefix('[').and_then(|it| it.split_once(']'))
        {
            (if inside == "*" { Step::EachItem } else { Step::Item(inside.parse().ok()?) }, rest)
        } else {
            let after = rest.strip_prefix('.')?.trim_start();
            let (name, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            let step = if grammar == Grammar::Operator { Step::LikeMember } else { Step::Member };
            (step(Some(name).filter(|it| !it.is_empty())?.into()), rest)
        };
        steps.push(step);
    }
    Some(steps)
}

/// What a path leads to.
enum Found<'a> {
    One(&'a Json<'a>),
    Several(Vec<Found<'a>>),
}

/// Writes what `path` leads to, if anything.
pub(super) fn write(
    out: &mut TextWriter,
    json: &Json<'_>,
    path: &[Step],
    grammar: Grammar,
) -> Option<()> {
    match follow(json, path, grammar == Grammar::Operator)? {
        Found::One(value) if !path.contains(&Step::EachItem) => value.write_bare(out),
        found => found.write(out),
    }
    Some(())
}

/// Unless it `is_inner`, a wildcard that finds one value gives that value and no array.
fn follow<'a>(json: &'a Json<'a>, path: &[Step], is_inner: bool) -> Option<Found<'a>> {
    let Some((step, rest)) = path.split_first() else { return Some(Found::One(json)) };
    match (json, step) {
        (Json::Object(members), Step::Member(name)) => {
            let named = members.iter().filter(|(own, value)| own == name && *value != Json::Null);
            named.into_iter().find_map(|(_, value)| follow(value, rest, is_inner))
        }
        (Json::Object(members), Step::LikeMember(name)) => {
            let like = || members.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase());
            let (_, value) = members.iter().find(|(own, _)| own == name).or_else(like)?;
            follow(Some(value).filter(|it| **it != Json::Null)?, rest, is_inner)
        }
        (Json::Array(items), Step::Item(at)) => {
            follow(items.get(*at)?, rest, is_inner || rest.first() == Some(&Step::EachItem))
        }
        (Json::Array(items), Step::EachItem) => {
            let mut found: Vec<_> =
                items.iter().filter_map(|item| follow(item, rest, true)).collect();
            if found.len() < 2 && (!is_inner || found.is_empty()) {
                found.pop()
            } else {
                Some(Found::Several(found))
            }
        }
        _ => None,
    }
}

impl Found<'_> {
    fn write(&self, out: &mut TextWriter) {
        match self {
            Self::One(value) => value.write(out),
            Self::Several(all) => {
                for (at, one) in all.iter().enumerate() {
                    out.push(if at == 0 { "[" } else { "," });
                    one.write(out);
                }
                out.push("]");
            }
        }
    }
}
