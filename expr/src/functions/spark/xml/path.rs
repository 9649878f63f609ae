//! The syntax of XPath 1.0, such as `//item[@id = 7]/name`.

use photic_kernels::Comparison;

use super::tree::{Kind, is_in_name, is_space, starts_name};

/// The deepest expression, counting each operator of a chain.
const MAX_DEPTH: usize = 100;

pub(super) enum Path {
    Number(f64),
    Text(String),
    Root,
    /// The node that a predicate is about.
    Current,
    Step(Box<Self>, Step),
    Filter(Box<Self>, Vec<Self>),
    Binary(Box<Self>, Operator, Box<Self>),
    Call(&'static str, Vec<Self>),
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Or,
    And,
    Compare(Comparison),
    Arithmetic(fn(f64, f64) -> f64),
    Union,
}

pub(super) struct Step {
    pub axis: Axis,
    /// What the nodes must be, and be called. None takes any.
    pub kind: Option<Kind>,
    pub name: Option<String>,
    /// Whether `name` also matches a node that has a prefix before it.
    pub skips_prefix: bool,
    pub predicates: Vec<Path>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

const AXES: [(&str, Axis); 12] = [
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("attribute", Axis::Attribute),
    ("child", Axis::Child),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("following", Axis::Following),
    ("following-sibling", Axis::FollowingSibling),
    ("parent", Axis::Parent),
    ("preceding", Axis::Preceding),
    ("preceding-sibling", Axis::PrecedingSibling),
    ("self", Axis::Itself),
];

const NODE_TESTS: [(&str, Option<Kind>); 4] = [
    ("comment", Some(Kind::Comment)),
    ("node", None),
    ("processing-instruction", Some(Kind::Instruction)),
    ("text", Some(Kind::Text)),
];

/// Each with how tightly it binds. A mark comes before those that it starts with.
const OPERATORS: [(&str, u8, Operator); 14] = [
    ("or", 1, Operator::Or),
    ("and", 2, Operator::And),
    ("=", 3, Operator::Compare(Comparison::Eq)),
    ("!=", 3, Operator::Compare(Comparison::NotEq)),
    ("<=", 4, Operator::Compare(Comparison::LtEq)),
    ("<", 4, Operator::Compare(Comparison::Lt)),
    (">=", 4, Operator::Compare(Comparison::GtEq)),
    (">", 4, Operator::Compare(Comparison::Gt)),
    ("+", 5, Operator::Arithmetic(|a, b| a + b)),
    ("-", 5, Operator::Arithmetic(|a, b| a - b)),
    ("*", 6, TIMES),
    ("div", 6, Operator::Arithmetic(|a, b| a / b)),
    ("mod", 6, Operator::Arithmetic(|a, b| a % b)),
    ("|", UNION, Operator::Union),
];
const TIMES: Operator = Operator::Arithmetic(|a, b| a * b);
const UNION: u8 = 7;

/// Each with its least and its most arguments.
const FUNCTIONS: [(&str, usize, usize); 25] = [
    ("boolean", 1, 1),
    ("ceiling", 1, 1),
    ("concat", 2, usize::MAX),
    ("contains", 2, 2),
    ("count", 1, 1),
    ("false", 0, 0),
    ("floor", 1, 1),
    ("last", 0, 0),
    ("local-name", 0, 1),
    ("name", 0, 1),
    ("namespace-uri", 0, 1),
    ("normalize-space", 0, 1),
    ("not", 1, 1),
    ("number", 0, 1),
    ("position", 0, 0),
    ("round", 1, 1),
    ("starts-with", 2, 2),
    ("string", 0, 1),
    ("string-length", 0, 1),
    ("substring", 2, 3),
    ("substring-after", 2, 2),
    ("substring-before", 2, 2),
    ("sum", 1, 1),
    ("translate", 3, 3),
    ("true", 0, 0),
];

impl Path {
    /// The error is a message.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut reader = Reader { rest: text.trim_start_matches(is_space), depth: 0 };
        reader.expression(0).filter(|_| reader.rest.is_empty()).ok_or_else(|| {
            let at = text[..text.len() - reader.rest.len()].chars().count() + 1;
            let cause = format!("the XPath '{text}' cannot be read at character {at}");
            let remedy = "write XPath 1.0 without variables, id(), lang() or the namespace axis";
            format!("{cause}; {remedy}, nested at most {MAX_DEPTH} deep")
        })
    }

    /// Whether it is `//` or `.//`.
    fn is_everything(&self) -> bool {
        let Self::Step(from, Step { axis: Axis::DescendantOrSelf, kind: None, .. }) = self else {
            return false;
        };
        match &**from {
            Self::Step(start, Step { axis: Axis::Itself, kind: None, .. }) => {
                matches!(**start, Self::Current)
            }
            start => matches!(start, Self::Root),
        }
    }

    fn is_about_position(&self) -> bool {
        let counts = |it: &Self| matches!(it, Self::Call("last" | "position", _));
        match self {
            Self::Number(_) | Self::Binary(_, Operator::Arithmetic(_), _) => true,
            Self::Binary(a, _, b) => counts(a) || counts(b),
            other => counts(other),
        }
    }

    fn then(self, axis: Axis) -> Self {
        Self::Step(
            self.into(),
            Step { axis, kind: None, name: None, skips_prefix: true, predicates: Vec::new() },
        )
    }
}

struct Reader<'a> {
    /// It starts with no space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start_matches(is_space);
        token
    }

    fn takes(&mut self, mark: &str) -> bool {
        self.rest.starts_with(mark) && !self.advance(mark.len()).is_empty()
    }

    fn deeper(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())
    }

    /// The name that is next, which may be empty, and what follows it.
    fn peek_name(&self) -> (&'a str, &'a str) {
        let is_in_name = |it: char| is_in_name(it) || !it.is_ascii();
        let rest = if self.rest.starts_with(starts_name) {
            self.rest.trim_start_matches(is_in_name)
        } else {
            self.rest
        };
        (&self.rest[..self.rest.len() - rest.len()], rest.trim_start_matches(is_space))
    }

    /// One whose operators bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Option<Path> {
        let outer = self.depth;
        self.deeper()?;
        let mut left = match self.takes("-") {
            true => Path::Binary(Path::Number(-1.0).into(), TIMES, self.expression(UNION)?.into()),
            false => self.path()?,
        };
        while let Some(&(mark, binding, operator)) = OPERATORS.iter().find(|(mark, ..)| {
            if mark.starts_with(starts_name) {
                self.peek_name().0 == *mark
            } else {
                self.rest.starts_with(mark)
            }
        }) && binding >= least
        {
            self.advance(mark.len());
            self.deeper()?;
            left = Path::Binary(left.into(), operator, self.expression(binding + 1)?.into());
        }
        self.depth = outer;
        Some(left)
    }

    fn path(&mut self) -> Option<Path> {
        let (name, after) = self.peek_name();
        let is_call =
            !name.is_empty() && after.starts_with('(') && NODE_TESTS.iter().all(|it| it.0 != name);
        let is_number = self
            .rest
            .strip_prefix('.')
            .unwrap_or(self.rest)
            .starts_with(|it: char| it.is_ascii_digit());
        let mut path = if is_call || is_number || self.rest.starts_with(['(', '"', '\'']) {
            let (value, predicates) = (self.primary()?, self.predicates()?);
            if predicates.is_empty() { value } else { Path::Filter(value.into(), predicates) }
        } else if let Some(after) = self.rest.strip_prefix('/') {
            let starts_step = |it| starts_name(it) || "/.@*".contains(it);
            if !after.trim_start_matches(is_space).starts_with(starts_step) {
                self.advance(1);
            }
            Path::Root
        } else {
            self.step(Path::Current)?
        };
        while self.rest.starts_with('/') {
            self.deeper()?;
            path = if self.takes("//") {
                path.then(Axis::DescendantOrSelf)
            } else {
                self.takes("/").then_some(path)?
            };
            path = self.step(path)?;
        }
        // Java's XPath takes a shortcut for `//name` and `.//name`, which compares whole names.
        if let Path::Step(from, last) = &mut path
            && from.is_everything()
            && last.axis == Axis::Child
        {
            last.skips_prefix = last.predicates.iter().any(Path::is_about_position);
        }
        Some(path)
    }

    fn primary(&mut self) -> Option<Path> {
        if self.takes("(") {
            return self.expression(0).filter(|_| self.takes(")"));
        }
        if let Some(text) = self.literal() {
            return Some(Path::Text(text));
        }
        let Some(&(name, least, most)) = FUNCTIONS.iter().find(|it| it.0 == self.peek_name().0)
        else {
            let rest = self.rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
            return self.advance(self.rest.len() - rest.len()).parse().ok().map(Path::Number);
        };
        self.advance(name.len());
        self.takes("(");
        let mut args = Vec::new();
        while !self.takes(")") {
            (args.is_empty() || self.takes(",")).then_some(())?;
            args.push(self.expression(0)?);
        }
        (least..=most).contains(&args.len()).then_some(Path::Call(name, args))
    }

    fn literal(&mut self) -> Option<String> {
        let quote = self.rest.chars().next().filter(|it| matches!(it, '"' | '\''))?;
        let (text, _) = self.rest[1..].split_once(quote)?;
        self.advance(text.len() + 2);
        Some(text.into())
    }

    fn step(&mut self, from: Path) -> Option<Path> {
        for (mark, axis) in [("..", Axis::Parent), (".", Axis::Itself)] {
            if self.takes(mark) {
                return Some(from.then(axis));
            }
        }
        let axis = match self.peek_name() {
            _ if self.takes("@") => Axis::Attribute,
            (name, after) if after.starts_with("::") => {
                let axis = AXES.iter().find(|it| it.0 == name)?.1;
                self.advance(self.rest.len() - after.len() + 2);
                axis
            }
            _ => Axis::Child,
        };
        let principal = Some(if axis == Axis::Attribute { Kind::Attribute } else { Kind::Element });
        let (kind, name) = match self.peek_name() {
            _ if self.takes("*") => (principal, None),
            ("", _) => return None,
            (test, after) if after.starts_with('(') => {
                let kind = NODE_TESTS.iter().find(|it| it.0 == test)?.1;
                self.advance(self.rest.len() - after.len() + 1);
                let target = (kind == Some(Kind::Instruction)).then(|| self.literal()).flatten();
                self.takes(")").then_some((kind, target))?
            }
            (name, _) => {
                let mut name = self.advance(name.len()).to_owned();
                if self.takes(":") {
                    let local = if self.rest.starts_with('*') { "*" } else { self.peek_name().0 };
                    name = format!(
                        "{name}:{}",
                        Some(self.advance(local.len())).filter(|it| !it.is_empty())?
                    );
                }
                (principal, Some(name))
            }
        };
        Some(Path::Step(
            from.into(),
            Step { axis, kind, name, skips_prefix: true, predicates: self.predicates()? },
        ))
    }

    fn predicates(&mut self) -> Option<Vec<Path>> {
        let mut all = Vec::new();
        while self.takes("[") {
            all.push(self.expression(0).filter(|_| self.takes("]"))?);
        }
        Some(all)
    }
}
