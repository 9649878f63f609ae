//! A regular expression, compiled for the kinds of text that let it run faster.

use std::ops::Range;

use photic_kernels::context::Context;
use photic_kernels::vector::Strings;
use photic_kernels::{Error, Result};
use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Dot, Hir, HirKind, Look};

use super::text::{all_ascii, starts_character};

pub(crate) struct Pattern {
    general: Compiled,
    /// The same for ASCII text, where a class of characters is one of bytes.
    ascii: Option<Compiled>,
}

struct Compiled {
    whole: Regex,
    /// That without its final `.*` or `.*$`, which in a text of one line matches whatever is left.
    head: Option<Regex>,
}

impl Pattern {
    pub(crate) fn new(text: &str, flags: &str) -> Result<Self> {
        let flagged = if flags.is_empty() { text.to_owned() } else { format!("(?{flags}){text}") };
        let wrong = |cause| {
            Error::InvalidPlan(format!("the pattern '{text}' is wrong; correct it: {cause}"))
        };
        // This one refuses a pattern that could match a part of a character.
        regex::Regex::new(&flagged).map_err(wrong)?;
        let ascii = Compiled::new(&flagged, false)
            .ok()
            .filter(|_| text.is_ascii() && !text.contains(r"\x"));
        Ok(Self { general: Compiled::new(&flagged, true).map_err(wrong)?, ascii })
    }

    /// How many groups there are, the whole match included.
    pub(crate) fn groups(&self) -> usize {
        self.general.whole.captures_len()
    }

    /// A matcher for any of `texts`.
    pub(crate) fn matcher(&self, cx: &Context, texts: &Strings) -> Matcher<'_> {
        self.ascii.as_ref().filter(|_| all_ascii(cx, texts)).unwrap_or(&self.general).matcher()
    }
}

impl Compiled {
    fn new(pattern: &str, is_unicode: bool) -> Result<Self, regex::Error> {
        let whole = RegexBuilder::new(pattern).unicode(is_unicode).build()?;
        let head = head_of(pattern, is_unicode).and_then(|head| Regex::new(&head).ok());
        Ok(Self { head: head.filter(|head| head.captures_len() == whole.captures_len()), whole })
    }

    fn matcher(&self) -> Matcher<'_> {
        Matcher { regex: self, places: self.whole.capture_locations(), found: 0..0 }
    }
}

pub(crate) struct Matcher<'a> {
    regex: &'a Compiled,
    /// The latest match: its groups, and all of it.
    places: CaptureLocations,
    found: Range<usize>,
}

impl Matcher<'_> {
    #[inline]
    pub(crate) fn is_match(&self, text: &[u8]) -> bool {
        self.regex.whole.is_match(text)
    }

    /// The first match from `from` on. Finding its groups takes several times as long.
    #[inline]
    pub(crate) fn find(
        &mut self,
        text: &[u8],
        from: usize,
        needs_groups: bool,
    ) -> Option<Range<usize>> {
        let mut search = |regex: &Regex| match needs_groups {
            true => regex.captures_read_at(&mut self.places, text, from),
            false => regex.find_at(text, from),
        };
        let head =
            self.regex.head.as_ref().filter(|_| memchr::memchr(b'\n', &text[from..]).is_none());
        self.found = match head.map(&mut search) {
            Some(None) => return None,
            // An empty head can match inside a character, where the rest would not.
            Some(Some(head)) if text.get(head.end()).is_none_or(|&byte| starts_character(byte)) => {
                head.start()..text.len()
            }
            _ => search(&self.regex.whole)?.range(),
        };
        Some(self.found.clone())
    }

    /// Where a group of the latest match is, or nowhere if it took no part.
    #[inline]
    pub(crate) fn group(&self, number: usize) -> Range<usize> {
        match number {
            0 => self.found.clone(),
            _ => self.places.get(number).map_or(0..0, |(start, end)| start..end),
        }
    }
}

/// What `pattern` has before a final `.*` or `.*$`.
fn head_of(pattern: &str, is_unicode: bool) -> Option<String> {
    let parse = |text: &str, is_unicode| {
        ParserBuilder::new().unicode(is_unicode).utf8(false).build().parse(text).ok()
    };
    let parsed = parse(pattern, is_unicode)?;
    let HirKind::Concat(mut parts) = parsed.into_kind() else { return None };
    parts.pop_if(|last| *last.kind() == HirKind::Look(Look::End));
    let HirKind::Repetition(rest) = parts.pop()?.into_kind() else { return None };
    let dots = [Dot::AnyChar, Dot::AnyCharExceptLF, Dot::AnyByte, Dot::AnyByteExceptLF];
    let is_any = dots.map(Hir::dot).contains(&rest.sub);
    let head =
        (is_any && rest.greedy && (rest.min, rest.max) == (0, None)).then(|| Hir::concat(parts))?;
    // Some patterns print as others: `(?:a+)?` as `a+?`.
    let text = head.to_string();
    (parse(&text, true)? == head).then_some(text)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_match_of_the_head_is_that_of_the_whole_pattern() {
        const PARTS: [&str; 15] = [
            "a", "(b+)", "([^/]*)", "/", "^", "$", ".*", ".*?", "|", r"\b", "(a|ab)", "(?s)",
            "(?m)", "(x){0}", "(?:a+)?",
        ];
        let (rng, mut heads) = (&mut StdRng::seed_from_u64(0), 0);
        for _ in 0..150 {
            let mut text: String =
                (0..rng.random_range(1..5)).map(|_| *PARTS.choose(rng).unwrap()).collect();
            text += [".*", ".*$"].choose(rng).unwrap();
            let pattern = Compiled::new(&text, rng.random()).unwrap();
            heads += usize::from(pattern.head.is_some());
            let (whole, mut matcher) = (&pattern.whole, pattern.matcher());
            for _ in 0..30 {
                let letters = ['a', 'a', 'b', 'b', '/', 'é', '\n'];
                let line: String =
                    (0..rng.random_range(0..7)).map(|_| letters.choose(rng).unwrap()).collect();
                let line = line.into_bytes();
                let from = rng.random_range(0..=line.len());
                let expected = whole.captures_at(&line, from).map(|found| {
                    Vec::from_iter(found.iter().map(|it| it.map_or(0..0, |it| it.range())))
                });
                let found = matcher
                    .find(&line, from, true)
                    .map(|_| Vec::from_iter((0..whole.captures_len()).map(|at| matcher.group(at))));
                assert_eq!(found, expected, "{text} in {line:?} from {from}");
            }
        }
        assert!(heads > 50, "only {heads} patterns have a head");
    }
}
