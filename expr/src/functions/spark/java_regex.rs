//! Java's regular expressions, spelt anew for the `fancy-regex` crate.
//!
//! Java's classes and its ignoring of case are of ASCII alone, it knows five line endings, and its `$`
//! passes over a last one. What cannot be spelt with the same meaning is refused.

use std::fmt::Write;
use std::ops::Range;
use std::str::Chars;

use fancy_regex::Regex;
use photic_kernels::{Error, Result};

/// What ends a line, and the same as the inside of a class.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";

const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

pub(super) struct JavaRegex {
    /// With `$` as the very end, which needs no backtracking.
    usual: Regex,
    /// With `$` as it really is, for text whose last line is ended.
    before_line_end: Option<Regex>,
}

/// Where each group of one match is. The first is all of it.
pub(super) type Groups<'a> = &'a dyn Fn(usize) -> Option<Range<usize>>;

impl JavaRegex {
    pub(super) fn new(pattern: &str) -> Result<Self> {
        let refusal = || {
            let cause =
                format!("the pattern '{pattern}' is wrong, or may not match as it does in Java");
            Error::Unsupported(format!("{cause}; correct it, or write it more plainly"))
        };
        let spelt = |end: &str| Speller::new(pattern, end).all().ok_or_else(refusal);
        let (usual, exact) =
            (spelt(r"\z")?, spelt(&format!(r"(?=(?:\r\n|[{LINE_END}])?\z)(?!(?<=\r)\n)"))?);
        let compile = |text: &str| Regex::new(text).map_err(|_| refusal());
        Ok(Self {
            before_line_end: (exact != usual).then(|| compile(&exact)).transpose()?,
            usual: compile(&usual)?,
        })
    }

    fn for_text(&self, text: &str) -> &Regex {
        self.before_line_end.as_ref().filter(|_| text.ends_with(LINE_ENDS)).unwrap_or(&self.usual)
    }

    /// How many groups there are, the whole match included.
    pub(super) fn groups(&self) -> usize {
        self.usual.captures_len()
    }

    pub(super) fn group_named(&self, name: &str) -> Option<usize> {
        self.usual.capture_names().position(|own| own == Some(name))
    }

    pub(super) fn is_match(&self, text: &str) -> Result<bool> {
        self.for_text(text).is_match(text).map_err(too_slow)
    }

    /// Calls `each` with the matches until it gives false. Finding their groups takes several times as long.
    pub(super) fn matches(
        &self,
        text: &str,
        needs_groups: bool,
        mut each: impl FnMut(Range<usize>, Groups<'_>) -> Result<bool>,
    ) -> Result<()> {
        let (regex, mut from) = (self.for_text(text), 0);
        while from <= text.len() {
            let groups = needs_groups
                .then(|| regex.captures_from_pos(text, from))
                .transpose()
                .map_err(too_slow)?;
            let found = match &groups {
                Some(groups) => groups.as_ref().and_then(|it| it.get(0)),
                None => regex.find_from_pos(text, from).map_err(too_slow)?,
            };
            let Some(found) = found.map(|it| it.range()) else { break };
            let group = |number| match number {
                0 => Some(found.clone()),
                _ => Some(groups.as_ref()?.as_ref()?.get(number)?.range()),
            };
            if !each(found.clone(), &group)? {
                break;
            }
            let next = text[found.end..].chars().next().map_or(1, char::len_utf8);
            from = found.end + if found.is_empty() { next } else { 0 };
        }
        Ok(())
    }
}

fn too_slow(_: fancy_regex::Error) -> Error {
    Error::InvalidValue(
        "a pattern takes too many steps to match; write it without lookaround or references".into(),
    )
}

struct Speller<'a> {
    rest: Chars<'a>,
    out: String,
    /// How `$` is spelt.
    end: &'a str,
    /// Those in force, and before them those of each group around this one.
    flags: Vec<Flags>,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    dot_is_any: bool,
    is_by_line: bool,
}

/// One member of a class, or of a pattern.
enum Atom {
    Character(char),
    Spelt(String),
}

impl<'a> Speller<'a> {
    fn new(pattern: &'a str, end: &'a str) -> Self {
        Self { rest: pattern.chars(), out: String::new(), end, flags: vec![Flags::default()] }
    }

    fn takes(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|rest| self.rest = rest.chars()).is_some()
    }

    fn up_to(&mut self, end: &str) -> Option<&'a str> {
        let (text, rest) = self.rest.as_str().split_once(end)?;
        self.rest = rest.chars();
        Some(text)
    }

    fn all(mut self) -> Option<String> {
        while let Some(next) = self.rest.next() {
            let flags = *self.flags.last()?;
            match next {
                '\\' if self.takes("Q") => {
                    let quoted = self
                        .up_to(r"\E")
                        .unwrap_or_else(|| std::mem::replace(&mut self.rest, "".chars()).as_str());
                    quoted.chars().for_each(|it| self.character(it));
                }
                '\\' if self.takes("Z") => self.out.push_str(self.end),
                '\\' if let Some(kept @ ('A' | 'z' | 'b' | 'B' | '1'..='9')) =
                    self.rest.clone().next() =>
                {
                    self.rest.next().filter(|_| !flags.ignores_case || !kept.is_ascii_digit())?;
                    write!(self.out, r"\{kept}").ok()?;
                }
                '\\' => match self.escape()? {
                    Atom::Character(character) => self.character(character),
                    Atom::Spelt(class) => self.out.push_str(&class),
                },
                '.' if flags.dot_is_any => self.out.push_str("(?s:.)"),
                '.' => write!(self.out, "[^{LINE_END}]").ok()?,
                '^' if flags.is_by_line => {
                    write!(self.out, r"(?:\A|(?<=[{LINE_END}])(?!(?<=\r)\n))(?!\z)").ok()?
                }
                '$' if flags.is_by_line => {
                    write!(self.out, r"(?=[{LINE_END}]|\z)(?!(?<=\r)\n)").ok()?
                }
                '$' => self.out.push_str(self.end),
                '[' => self.class()?,
                '(' => self.group(flags)?,
                ')' => self.flags.pop().map(|_| self.out.push(')'))?,
                '{' => {
                    let is_count = |it: &&str| {
                        it.starts_with(|it: char| it.is_ascii_digit())
                            && it.chars().all(|it| it.is_ascii_digit() || it == ',')
                    };
                    let counts = self.up_to("}").filter(is_count)?;
                    write!(self.out, "{{{counts}}}").ok()?;
                }
                '*' | '+' | '?' | '|' | '^' => self.out.push(next),
                other => self.character(other),
            }
        }
        Some(self.out)
    }

    fn character(&mut self, character: char) {
        self.out.push('[');
        self.range(character, character);
        self.out.push(']');
    }

    fn range(&mut self, first: char, last: char) {
        let ignores_case = self.flags.last().is_some_and(|it| it.ignores_case);
        let letters =
            [('a', 'z'), ('A', 'Z')].map(|(a, z)| [first.max(a), last.min(z)]).into_iter();
        let others = letters
            .filter(|[first, last]| ignores_case && first <= last)
            .map(|it| it.map(|it| u32::from(it) ^ 0x20));
        for [first, last] in others.chain([[first.into(), last.into()]]) {
            self.out += &format!(r"\x{{{first:x}}}-\x{{{last:x}}}");
        }
    }

    fn group(&mut self, mut flags: Flags) -> Option<()> {
        let kind = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.takes(kind));
        let opening = match kind {
            Some(kind) => kind.to_owned(),
            None if self.takes("?<") => format!("?<{}>", self.up_to(">")?),
            None if self.takes("?") => {
                let mut is_on = true;
                loop {
                    match self.rest.next()? {
                        '-' => is_on = false,
                        'i' => flags.ignores_case = is_on,
                        's' => flags.dot_is_any = is_on,
                        'm' => flags.is_by_line = is_on,
                        ':' => break "?:".to_owned(),
                        ')' => return self.flags.last_mut().map(|own| *own = flags),
                        _ => return None,
                    }
                }
            }
            None => String::new(),
        };
        self.flags.push(flags);
        write!(self.out, "({opening}").ok()
    }

    /// What follows a `[`. A `]` that comes first is itself.
    fn class(&mut self) -> Option<()> {
        let (mut depth, mut opens) = (0, true);
        while opens || depth > 0 {
            let is_first = std::mem::take(&mut opens);
            if is_first {
                let is_negated = self.takes("^");
                self.out.push_str(if is_negated { "[^" } else { "[" });
                depth += 1;
            }
            if self.takes("[") {
                opens = true;
            } else if !is_first && self.takes("]") {
                self.out.push(']');
                depth -= 1;
            } else if self.takes("&&") {
                self.out.push_str("&&");
            } else {
                match self.member()? {
                    Atom::Spelt(class) => self.out.push_str(&class),
                    Atom::Character(first)
                        if !self.rest.as_str().starts_with("-]") && self.takes("-") =>
                    {
                        let Atom::Character(last) = self.member()? else { return None };
                        self.range(first, last);
                    }
                    Atom::Character(only) => self.range(only, only),
                }
            }
        }
        Some(())
    }

    fn member(&mut self) -> Option<Atom> {
        if self.takes("\\") { self.escape() } else { self.rest.next().map(Atom::Character) }
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Option<Atom> {
        let letter = self.rest.next()?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let ascii = |name: &str| Some(Atom::Spelt(format!("[[:{negation}{name}:]]")));
        let code = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
        Some(Atom::Character(match letter {
            'd' | 'D' => return ascii("digit"),
            'w' | 'W' => return ascii("word"),
            's' | 'S' => return ascii("space"),
            'p' | 'P' if !self.flags.last()?.ignores_case => {
                let name = self.takes("{").then(|| self.up_to("}"))??;
                return match POSIX_CLASSES.contains(&name) {
                    true => ascii(&name.to_lowercase()),
                    // One of Unicode's general categories.
                    false => {
                        (name.len() <= 2).then(|| Atom::Spelt(format!(r"\{letter}{{{name}}}")))
                    }
                };
            }
            'x' if self.takes("{") => code(self.up_to("}")?)?,
            'x' | 'u' => code(
                &self.rest.by_ref().take(if letter == 'x' { 2 } else { 4 }).collect::<String>(),
            )?,
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\x0c',
            other if other.is_ascii_alphanumeric() => return None,
            other => other,
        }))
    }
}
