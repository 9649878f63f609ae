//! An XML document as an array of its nodes in document order, so that nothing recurses on its depth.
//!
//! ```text
//! <a id="1"><b>x</b>y</a>     0 root   1 a   2 @id   3 b   4 "x"   5 "y"
//!                       end   6        6     3       5     5       6
//! ```
//!
//! As in Spark, namespaces are not resolved, and nothing outside the text is ever read.

use std::fmt::Display;

use photic_kernels::{Error, Result};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Root,
    Element,
    Attribute,
    Text,
    Comment,
    Instruction,
}

pub(super) struct Node {
    pub kind: Kind,
    /// With its prefix.
    pub name: String,
    /// Empty for the root and for an element.
    pub value: String,
    /// Where a text first passes into or out of a CDATA section.
    first_boundary: Option<usize>,
    pub parent: usize,
    /// The first node that is not within this one.
    pub end: usize,
}

impl Node {
    pub(super) fn local_name(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(_, local)| local)
    }

    /// What the DOM takes for its value. There a CDATA section is a node of its own.
    pub(super) fn dom_value(&self) -> Option<&str> {
        let value = &self.value[..self.first_boundary.unwrap_or(self.value.len())];
        (!matches!(self.kind, Kind::Root | Kind::Element)).then_some(value)
    }
}

pub(super) struct Document {
    pub nodes: Vec<Node>,
    /// The element that is being read.
    open: usize,
}

pub(super) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

pub(super) fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

pub(super) fn is_in_name(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '-' | '.' | '·' | '\u{300}'..='\u{36f}')
}

fn is_forbidden(character: char) -> bool {
    character < ' ' && !is_space(character) || matches!(character, '\u{fffe}' | '\u{ffff}')
}

fn malformed(cause: impl Display) -> Error {
    Error::InvalidValue(format!("a text is not well-formed XML: {cause}; leave such rows out"))
}

fn require(holds: bool, cause: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| malformed(cause))
}

impl Document {
    pub(super) fn parse(text: &str) -> Result<Self> {
        require(!text.contains(is_forbidden), "it has a control character")?;
        let (mut reader, mut document) =
            (Reader::from_str(text), Self { nodes: Vec::new(), open: 0 });
        reader.config_mut().check_comments = true;
        reader.config_mut().expand_empty_elements = true;
        document.push(Kind::Root, "", "");
        let (mut has_element, mut was_section) = (false, false);
        loop {
            let is_at_start = reader.buffer_position() == 0;
            let event = reader.read_event().map_err(malformed)?;
            let is_section = matches!(event, Event::CData(_));
            let is_boundary = std::mem::replace(&mut was_section, is_section) || is_section;
            match event {
                Event::Start(tag) | Event::Empty(tag) => {
                    require(document.open != 0 || !has_element, "it has two outermost elements")?;
                    has_element = true;
                    document.start(&tag)?;
                }
                Event::End(_) => document.end(),
                Event::Text(text) => {
                    let text = text.xml10_content().map_err(malformed)?;
                    require(!text.contains("]]>"), "]]> ends no section")?;
                    if document.open != 0 || !text.chars().all(is_space) {
                        document.text(&text, is_boundary)?;
                    }
                }
                Event::CData(text) => {
                    document.text(&text.xml10_content().map_err(malformed)?, true)?
                }
                Event::GeneralRef(reference) => {
                    let name = reference.decode().map_err(malformed)?;
                    let text = match reference.resolve_char_ref().map_err(malformed)? {
                        Some(character) => {
                            (!is_forbidden(character)).then(|| character.to_string())
                        }
                        None => resolve_xml_entity(&name).map(String::from),
                    };
                    let unknown = || malformed(format!("&{name}; stands for no character"));
                    document.text(&text.ok_or_else(unknown)?, is_boundary)?;
                }
                Event::Comment(text) => {
                    document.push(Kind::Comment, "", &text.xml10_content().map_err(malformed)?);
                }
                Event::PI(instruction) => {
                    let value = String::from_utf8_lossy(instruction.content());
                    document.push(
                        Kind::Instruction,
                        name(instruction.target())?,
                        value.trim_start_matches(is_space),
                    );
                }
                Event::Decl(declaration) => {
                    require(is_at_start, "its declaration is not at the start")?;
                    declaration.version().map_err(malformed)?;
                }
                Event::DocType(declarations) if declarations.contains(&b'[') => {
                    let cause = "XML whose DOCTYPE declares entities or defaults is not supported";
                    return Err(Error::Unsupported(format!("{cause}; remove the DOCTYPE")));
                }
                Event::DocType(_) => require(!has_element, "its DOCTYPE follows an element")?,
                Event::Eof => break,
            }
        }
        require(has_element, "it has no element")?;
        require(document.open == 0, "an element has no end")?;
        document.end();
        Ok(document)
    }

    fn push(&mut self, kind: Kind, name: &str, value: &str) {
        let (name, value, end) = (name.into(), value.into(), self.nodes.len() + 1);
        self.nodes.push(Node { kind, name, value, first_boundary: None, parent: self.open, end });
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        self.push(Kind::Element, name(tag.name().0)?, "");
        self.open = self.nodes.len() - 1;
        let mut attributes = tag.attributes().collect::<Result<Vec<_>, _>>().map_err(malformed)?;
        // Java's DOM keeps them by name.
        attributes.sort_by_key(|it| it.key);
        for attribute in attributes.iter().filter(|it| it.key.as_namespace_binding().is_none()) {
            require(!attribute.value.contains(&b'<'), "an attribute has a <")?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
            self.push(Kind::Attribute, name(attribute.key.0)?, &value);
        }
        Ok(())
    }

    fn end(&mut self) {
        self.nodes[self.open].end = self.nodes.len();
        self.open = self.nodes[self.open].parent;
    }

    /// Texts in a row are one node.
    fn text(&mut self, text: &str, is_boundary: bool) -> Result<()> {
        require(self.open != 0, "it has text outside its element")?;
        match self.nodes.last_mut() {
            Some(last) if last.kind == Kind::Text && last.parent == self.open => {
                last.first_boundary =
                    last.first_boundary.or(is_boundary.then_some(last.value.len()));
                last.value += text;
            }
            _ => self.push(Kind::Text, "", text),
        }
        Ok(())
    }

    /// The children of a node, and before them its attributes.
    pub(super) fn within(&self, node: usize) -> impl Iterator<Item = usize> {
        let inside = move |at: usize| (at < self.nodes[node].end).then_some(at);
        std::iter::successors(inside(node + 1), move |&at| inside(self.nodes[at].end))
    }

    /// All the text in the root or an element, and the value of any other node.
    pub(super) fn text_of(&self, node: usize) -> String {
        let inside =
            self.nodes[node + 1..self.nodes[node].end].iter().filter(|it| it.kind == Kind::Text);
        [&self.nodes[node]].into_iter().chain(inside).map(|it| it.value.as_str()).collect()
    }
}

fn name(bytes: &[u8]) -> Result<&str> {
    let is_name = |it: &&str| {
        it.starts_with(|first| starts_name(first) || first == ':')
            && it.chars().all(|it| is_in_name(it) || it == ':')
    };
    let wrong = || malformed(format!("'{}' is no name", String::from_utf8_lossy(bytes)));
    str::from_utf8(bytes).ok().filter(is_name).ok_or_else(wrong)
}
