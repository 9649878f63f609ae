//! What an XPath gives in a document.

use photic_kernels::{Comparison, Error, Result};

use super::path::{Axis, Operator, Path, Step};
use super::tree::{Document, Kind, is_space};

pub(super) enum Found {
    /// In document order, and each once.
    Nodes(Vec<usize>),
    Bool(bool),
    Number(f64),
    Text(String),
}

/// The node that an expression is about, its place from 1, and among how many.
#[derive(Clone, Copy)]
struct Focus {
    node: usize,
    position: usize,
    size: usize,
}

impl Found {
    pub(super) fn nodes(self) -> Result<Vec<usize>> {
        let Self::Nodes(nodes) = self else {
            let cause = "an XPath gives a single value where nodes are needed";
            return Err(Error::InvalidValue(format!("{cause}; select nodes, or use xpath_string")));
        };
        Ok(nodes)
    }

    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Bool(bit) => *bit,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
        }
    }

    pub(super) fn number(&self, document: &Document) -> f64 {
        match self {
            Self::Bool(bit) => u8::from(*bit).into(),
            Self::Number(number) => *number,
            _ => number_in(&self.text(document)),
        }
    }

    pub(super) fn text(&self, document: &Document) -> String {
        match self {
            Self::Nodes(nodes) => nodes.first().map(|it| document.text_of(*it)).unwrap_or_default(),
            Self::Bool(bit) => bit.to_string(),
            Self::Number(number) => (number + 0.0).to_string().replace("inf", "Infinity"),
            Self::Text(text) => text.clone(),
        }
    }
}

/// A number has no exponent and no plus sign.
fn number_in(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    let is_plain = text.bytes().all(|it| it.is_ascii_digit() || it == b'-' || it == b'.');
    text.parse().ok().filter(|_| is_plain).unwrap_or(f64::NAN)
}

/// A half goes up, and a negative number that becomes zero keeps its sign.
fn rounded(number: f64) -> f64 {
    (number + 0.5).floor().copysign(number)
}

impl Document {
    pub(super) fn find(&self, path: &Path) -> Result<Found> {
        self.evaluate(path, Focus { node: 0, position: 1, size: 1 })
    }

    fn evaluate(&self, path: &Path, focus: Focus) -> Result<Found> {
        let value = |path| self.evaluate(path, focus);
        let in_order = |mut nodes: Vec<usize>| {
            nodes.sort_unstable();
            nodes.dedup();
            nodes
        };
        Ok(match path {
            Path::Number(number) => Found::Number(*number),
            Path::Text(text) => Found::Text(text.clone()),
            Path::Root => Found::Nodes(vec![0]),
            Path::Current => Found::Nodes(vec![focus.node]),
            Path::Filter(from, tests) => Found::Nodes(self.passing(value(from)?.nodes()?, tests)?),
            Path::Step(from, step) => {
                let mut all = Vec::new();
                for node in value(from)?.nodes()? {
                    all.extend(self.step(node, step)?);
                    // Many nodes can lead to the same ones, and those must not pile up.
                    all = if all.len() > 2 * self.nodes.len() { in_order(all) } else { all };
                }
                Found::Nodes(in_order(all))
            }
            Path::Binary(a, operator, b) => match (value(a)?, operator) {
                (a, Operator::Or) => Found::Bool(a.is_true() || value(b)?.is_true()),
                (a, Operator::And) => Found::Bool(a.is_true() && value(b)?.is_true()),
                (a, Operator::Compare(how)) => Found::Bool(self.compare(a, *how, value(b)?)),
                (a, Operator::Arithmetic(of)) => {
                    Found::Number(of(a.number(self), value(b)?.number(self)))
                }
                (a, Operator::Union) => {
                    Found::Nodes(in_order([a.nodes()?, value(b)?.nodes()?].concat()))
                }
            },
            Path::Call(name, args) => {
                self.call(name, args.iter().map(value).collect::<Result<_>>()?, focus)?
            }
        })
    }

    /// The nodes that one step leads to, the nearest first.
    fn step(&self, from: usize, step: &Step) -> Result<Vec<usize>> {
        let (nodes, own) = (&self.nodes, &self.nodes[from]);
        let upward = std::iter::successors(Some(from), |&at| (at != 0).then(|| nodes[at].parent));
        let has_siblings = !matches!(own.kind, Kind::Root | Kind::Attribute);
        let siblings = self.within(own.parent).take_while(|_| has_siblings);
        let mut found: Vec<_> = match step.axis {
            Axis::Ancestor => upward.skip(1).collect(),
            Axis::AncestorOrSelf => upward.collect(),
            Axis::Parent => upward.skip(1).take(1).collect(),
            Axis::Itself => vec![from],
            Axis::Attribute | Axis::Child => self.within(from).collect(),
            Axis::Descendant => (from + 1..own.end).collect(),
            Axis::DescendantOrSelf => (from..own.end).collect(),
            Axis::Following => (own.end..nodes.len()).collect(),
            Axis::FollowingSibling => siblings.filter(|at| *at > from).collect(),
            Axis::Preceding => (0..from).rev().filter(|at| nodes[*at].end <= from).collect(),
            Axis::PrecedingSibling => {
                Vec::from_iter(siblings.filter(|at| *at < from)).into_iter().rev().collect()
            }
        };
        found.retain(|&at| {
            let node = &nodes[at];
            (at == from || (node.kind == Kind::Attribute) == (step.axis == Axis::Attribute))
                && step.kind.is_none_or(|kind| kind == node.kind)
                && step.name.as_ref().is_none_or(|name| {
                    name == node.local_name() && (step.skips_prefix || *name == node.name)
                })
        });
        self.passing(found, &step.predicates)
    }

    fn passing(&self, mut nodes: Vec<usize>, predicates: &[Path]) -> Result<Vec<usize>> {
        for predicate in predicates {
            let size = nodes.len();
            for (position, node) in (1..).zip(std::mem::take(&mut nodes)) {
                let passes = match self.evaluate(predicate, Focus { node, position, size })? {
                    Found::Number(wanted) => wanted == position as f64,
                    other => other.is_true(),
                };
                nodes.extend(passes.then_some(node));
            }
        }
        Ok(nodes)
    }

    /// It holds of nodes if it does of the text of any one.
    fn compare(&self, a: Found, how: Comparison, b: Found) -> bool {
        let has_bool = matches!(a, Found::Bool(_)) || matches!(b, Found::Bool(_));
        let each = |side: Found| match side {
            Found::Nodes(_) if has_bool => vec![Found::Bool(side.is_true())],
            Found::Nodes(nodes) => nodes.iter().map(|it| Found::Text(self.text_of(*it))).collect(),
            single => vec![single],
        };
        let are_equal = |a: &Found, b: &Found| match (a, b) {
            _ if has_bool => a.is_true() == b.is_true(),
            (Found::Text(a), Found::Text(b)) => a == b,
            _ => a.number(self) == b.number(self),
        };
        let holds = |a: &Found, b: &Found| match how {
            Comparison::Eq => are_equal(a, b),
            Comparison::NotEq => !are_equal(a, b),
            Comparison::Lt => a.number(self) < b.number(self),
            Comparison::LtEq => a.number(self) <= b.number(self),
            Comparison::Gt => a.number(self) > b.number(self),
            Comparison::GtEq => a.number(self) >= b.number(self),
        };
        let (a, b) = (each(a), each(b));
        a.iter().any(|a| b.iter().any(|b| holds(a, b)))
    }

    fn call(&self, name: &str, mut args: Vec<Found>, focus: Focus) -> Result<Found> {
        if args.is_empty() {
            args.push(Found::Nodes(vec![focus.node]));
        }
        let (text, number) = (|at: usize| args[at].text(self), |at: usize| args[at].number(self));
        Ok(match name {
            "boolean" => Found::Bool(args[0].is_true()),
            "not" => Found::Bool(!args[0].is_true()),
            "true" | "false" => Found::Bool(name == "true"),
            "contains" => Found::Bool(text(0).contains(&text(1))),
            "starts-with" => Found::Bool(text(0).starts_with(&text(1))),

            "last" => Found::Number(focus.size as f64),
            "position" => Found::Number(focus.position as f64),
            "number" => Found::Number(number(0)),
            "ceiling" => Found::Number(number(0).ceil()),
            "floor" => Found::Number(number(0).floor()),
            "round" => Found::Number(rounded(number(0))),
            "string-length" => Found::Number(text(0).encode_utf16().count() as f64),
            "count" => Found::Number(args.remove(0).nodes()?.len() as f64),
            "sum" => {
                let nodes = args.remove(0).nodes()?;
                Found::Number(nodes.iter().fold(0.0, |sum, it| sum + number_in(&self.text_of(*it))))
            }
            "name" | "local-name" | "namespace-uri" => {
                let first = args.remove(0).nodes()?.first().map(|it| &self.nodes[*it]);
                Found::Text(match (name, first) {
                    ("name", Some(node)) => node.name.clone(),
                    ("local-name", Some(node)) => node.local_name().into(),
                    _ => String::new(),
                })
            }
            "string" | "concat" => Found::Text((0..args.len()).map(text).collect()),
            "normalize-space" => Found::Text(
                Vec::from_iter(text(0).split(is_space).filter(|it| !it.is_empty())).join(" "),
            ),
            "substring-before" => {
                Found::Text(text(0).split_once(&text(1)).unwrap_or_default().0.into())
            }
            "substring-after" => {
                Found::Text(text(0).split_once(&text(1)).unwrap_or_default().1.into())
            }
            "substring" => {
                let start = rounded(number(1));
                let end = if args.len() > 2 { start + rounded(number(2)) } else { f64::INFINITY };
                let whole = text(0);
                let units = whole
                    .encode_utf16()
                    .zip(1..)
                    .filter(|(_, at)| (start..end).contains(&f64::from(*at)));
                // Java counts in UTF-16, and makes a `?` of half a pair.
                Found::Text(
                    char::decode_utf16(units.map(|it| it.0)).map(|it| it.unwrap_or('?')).collect(),
                )
            }
            "translate" => {
                let (old, new) = (text(1), text(2));
                let swap = |it| {
                    old.chars().position(|own| own == it).map_or(Some(it), |at| new.chars().nth(at))
                };
                Found::Text(text(0).chars().filter_map(swap).collect())
            }
            _ => unreachable!("{name} is not among the functions that are read"),
        })
    }
}
