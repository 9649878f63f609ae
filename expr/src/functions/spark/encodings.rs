//! Between bytes and text: hexadecimal digits, Base64 and character sets.

use arrow::datatypes::DataType::*;
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::DecodePaddingMode::Indifferent;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use photic_kernels::{Error, Result};

use super::text::has_bytes;
use crate::function::TextWriter;
use crate::functions::family::Family;
use crate::registry::Param::{self, Bytes, Long, Text};
use crate::registry::{Definition, Only, Reading};
use crate::types::plain;

pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// The bytes of one line of Base64, as MIME breaks it.
const LINE_BYTES: usize = 57;

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let of_bytes =
        |name, summary| Definition::named(name, summary).takes([("bytes", Bytes)]).returns(Utf8);
    let of_text =
        |name, summary| Definition::named(name, summary).takes([("text", Text)]).returns(Binary);
    family.spark(of_bytes("hex", "Two hexadecimal digits for each byte.").by_row(write_hex));
    family.spark(
        Definition::named("hex", "The hexadecimal digits of `n`, in two's complement.")
            .takes([("n", Long)])
            .only_if(|args| plain(args[0].data_type()).is_numeric())
            .returns(Utf8)
            .by_row(|out: &mut TextWriter, n: i64| write!(out, "{n:X}")),
    );
    family.spark(
        of_text("unhex", "The bytes that hexadecimal digits stand for, or else NULL.")
            .by_row(read_hex),
    );
    family.spark(
        of_bytes("base64", "The bytes in Base64, in lines of 76 characters.")
            .only(["bytes"], Only::BYTES)
            .by_row(write_base64),
    );
    family.spark(
        of_text("unbase64", "The bytes that Base64 stands for. Other characters are skipped.")
            .by_row(|out: &mut TextWriter, text: &str| {
                read_base64(out, text, |it| !it.is_ascii_alphanumeric() && !"+/=".contains(it))
            }),
    );
    family.spark(
        of_text(
            "encode",
            "`text` in UTF-8, UTF-16, UTF-16BE, UTF-16LE, UTF-32, ISO-8859-1 or US-ASCII.",
        )
        .takes([("text", Text), ("charset", Text)])
        .reading(Reading::Written)
        .by_row(encode),
    );
    family.spark(
        of_bytes("decode", "The text that `encode` makes `bytes` of.")
            .takes([("bytes", Bytes), ("charset", Text)])
            .reading(Reading::Written)
            .only(["bytes"], Only::BYTES)
            .by_row(decode),
    );
    family.spark_and_try(
        "to_binary",
        "The bytes of `text` in the `format` hex, base64 or utf-8.",
        false,
        |start| {
            start
                .takes([("text", Bytes), ("format", Text)])
                .last_defaults_to("hex")
                .reading(Reading::All)
                .returns_trying_arguments(Binary)
                .by_row(to_binary)
        },
    );
    family.spark(
        of_bytes("to_char", "`bytes` as text in the `format` hex, base64 or utf-8.")
            .aliases(["to_varchar"])
            .takes([("bytes", Param::Binary), ("format", Text)])
            .only_if(has_bytes)
            .by_row(|out: &mut TextWriter, bytes: &[u8], format: &str| {
                match format.to_ascii_lowercase().as_str() {
                    "hex" => write_hex(out, bytes),
                    "base64" => write_base64(out, bytes),
                    "utf-8" => decode(out, bytes, format)?,
                    _ => return Err(no_format(format)),
                }
                Ok(())
            }),
    );
    family.spark(
        of_bytes("is_valid_utf8", "Whether the bytes are UTF-8.")
            .returns(Boolean)
            .by_row(|bytes: &[u8]| str::from_utf8(bytes).is_ok()),
    );
    family.spark(
        of_bytes("make_valid_utf8", "The bytes as text, with U+FFFD for what is not UTF-8.")
            .by_row(|out: &mut TextWriter, bytes: &[u8]| {
                out.push(&*String::from_utf8_lossy(bytes))
            }),
    );
    family.spark_and_try(
        "validate_utf8",
        "The bytes as text. They must be UTF-8.",
        false,
        |start| {
            start
                .takes([("bytes", Bytes)])
                .returns(Utf8)
                .by_row(|out: &mut TextWriter, bytes: &[u8]| decode(out, bytes, "utf-8"))
        },
    );
}

fn write_hex(out: &mut TextWriter, bytes: &[u8]) {
    bytes.iter().for_each(|byte| write!(out, "{byte:02X}"));
}

/// An odd first digit is a byte of its own.
fn read_hex(out: &mut TextWriter, digits: &[u8]) -> Option<()> {
    let byte = |pair: &[u8]| {
        pair.iter()
            .try_fold(0, |all, &digit| Some(all << 4 | char::from(digit).to_digit(16)? as u8))
    };
    digits.rchunks(2).rev().map(byte).collect::<Option<Vec<u8>>>().map(|bytes| out.push(bytes))
}

fn write_base64(out: &mut TextWriter, bytes: &[u8]) {
    for (at, line) in bytes.chunks(LINE_BYTES).enumerate() {
        write!(out, "{}{}", if at == 0 { "" } else { "\r\n" }, BASE64.encode(line));
    }
}

fn read_base64(out: &mut TextWriter, text: &str, is_skipped: fn(char) -> bool) -> Result<()> {
    BASE64
        .decode(text.replace(is_skipped, ""))
        .map(|bytes| out.push(bytes))
        .map_err(|_| not_in(text, "Base64"))
}

fn to_binary(out: &mut TextWriter, bytes: &[u8], format: &str) -> Result<()> {
    // Spark takes any bytes for a string, where a cast to one would fail here.
    let text = &*String::from_utf8_lossy(bytes);
    match format.to_ascii_lowercase().as_str() {
        "hex" => read_hex(out, text.as_bytes()).ok_or_else(|| not_in(text, "hexadecimal")),
        "base64" => read_base64(out, text, char::is_whitespace),
        "utf-8" | "utf8" => encode(out, text, "utf-8"),
        _ => Err(no_format(format)),
    }
}

fn encode(out: &mut TextWriter, text: &str, charset: &str) -> Result<()> {
    let units = || text.encode_utf16();
    let up_to = |limit| {
        text.chars().map(|it| u8::try_from(it).ok().filter(|byte| *byte <= limit)).collect()
    };
    let bytes: Option<Vec<u8>> = match charset.to_ascii_uppercase().as_str() {
        "UTF-8" => Some(text.into()),
        "UTF-16" => Some(
            (!text.is_empty())
                .then_some(0xfeff)
                .into_iter()
                .chain(units())
                .flat_map(u16::to_be_bytes)
                .collect(),
        ),
        "UTF-16BE" => Some(units().flat_map(u16::to_be_bytes).collect()),
        "UTF-16LE" => Some(units().flat_map(u16::to_le_bytes).collect()),
        "UTF-32" => Some(text.chars().flat_map(|it| u32::from(it).to_be_bytes()).collect()),
        "ISO-8859-1" => up_to(0xff),
        "US-ASCII" => up_to(0x7f),
        _ => return Err(no_charset(charset)),
    };
    bytes.map(|bytes| out.push(bytes)).ok_or_else(|| not_in(text, charset))
}

fn decode(out: &mut TextWriter, bytes: &[u8], charset: &str) -> Result<()> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (units, []) => {
            char::decode_utf16(units.iter().copied().map(unit)).map(|it| it.ok()).collect()
        }
        _ => None,
    };
    let text: Option<String> = match (charset.to_ascii_uppercase().as_str(), bytes) {
        ("UTF-8", _) => String::from_utf8(bytes.into()).ok(),
        ("UTF-16", [0xff, 0xfe, rest @ ..]) | ("UTF-16LE", rest) => utf16(rest, u16::from_le_bytes),
        ("UTF-16", [0xfe, 0xff, rest @ ..]) | ("UTF-16" | "UTF-16BE", rest) => {
            utf16(rest, u16::from_be_bytes)
        }
        ("UTF-32", _) => bytes
            .chunks(4)
            .map(|it| char::from_u32(u32::from_be_bytes(it.try_into().ok()?)))
            .collect(),
        ("ISO-8859-1", _) => Some(bytes.iter().copied().map(char::from).collect()),
        ("US-ASCII", _) => String::from_utf8(bytes.into()).ok().filter(|it| it.is_ascii()),
        _ => return Err(no_charset(charset)),
    };
    text.map(|text| out.push(text)).ok_or_else(|| not_in(&String::from_utf8_lossy(bytes), charset))
}

fn not_in(text: &str, encoding: &str) -> Error {
    Error::InvalidValue(format!("'{text}' is not in {encoding}; leave such values out"))
}

fn no_format(name: &str) -> Error {
    Error::InvalidValue(format!("there is no format '{name}'; give hex, base64 or utf-8"))
}

fn no_charset(name: &str) -> Error {
    Error::InvalidValue(format!(
        "there is no character set '{name}'; give one such as UTF-8 or ISO-8859-1"
    ))
}
