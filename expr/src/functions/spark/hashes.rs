//! Digests of bytes, and Spark's hashes of values of any type.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::Microsecond;
use photic_kernels::Result;
use photic_kernels::context::Context;
use photic_kernels::vector::{Flat, Layout, Values};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;

use super::intervals::as_held;
use crate::compute::nested::{Item, Nested};
use crate::function::{CallSite, Kernel, TextWriter};
use crate::functions::family::Family;
use crate::registry::Param::{self, Any, Bytes, Integer};
use crate::registry::{Definition, Only};
use crate::types::unsupported;

/// What the first argument is hashed with. Each later one is hashed with the hash so far.
const SEED: u64 = 42;

/// The most digits of a decimal that is hashed as a `BIGINT`.
const LONG_DIGITS: u8 = 18;

trait Hash: Fn(&[u8], u64) -> u64 + Copy + Send + Sync + 'static {}

impl<F: Fn(&[u8], u64) -> u64 + Copy + Send + Sync + 'static> Hash for F {}

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let hex = |out: &mut TextWriter, digest: &[u8]| {
        digest.iter().for_each(|byte| write!(out, "{byte:02x}"))
    };
    family.spark(
        Definition::named("sha1", "The SHA-1 digest, in hexadecimal digits.")
            .aliases(["sha"])
            .only(["bytes"], Only::BYTES)
            .takes([("bytes", Bytes)])
            .returns(Utf8)
            .cost(400)
            .by_row(move |out: &mut TextWriter, bytes: &[u8]| hex(out, &Sha1::digest(bytes))),
    );
    family.spark(
        Definition::named(
            "sha2",
            "The SHA-2 digest of 224, 256, 384 or 512 `bits`, in hexadecimal digits.",
        )
        .takes([("bytes", Bytes), ("bits", Integer)])
        .only(["bytes"], Only::BYTES)
        .returns(Utf8)
        .cost(400)
        .by_row(move |out: &mut TextWriter, bytes: &[u8], bits: i64| {
            match bits {
                224 => hex(out, &Sha224::digest(bytes)),
                0 | 256 => hex(out, &Sha256::digest(bytes)),
                384 => hex(out, &Sha384::digest(bytes)),
                512 => hex(out, &Sha512::digest(bytes)),
                _ => return None,
            }
            Some(())
        }),
    );
    family.spark(
        Definition::named("crc32", "The CRC-32 checksum.")
            .only(["bytes"], Only::BYTES)
            .takes([("bytes", Bytes)])
            .returns(Int64)
            .by_row(|bytes: &[u8]| i64::from(crc32fast::hash(bytes))),
    );
    let murmur3 = |bytes: &[u8], seed| murmur3(bytes, seed as u32).into();
    family.spark(of_values("hash", "32-bit Murmur3", Int32, murmur3));
    let xxhash = |bytes: &[u8], seed| XxHash64::oneshot(seed, bytes);
    family.spark(of_values("xxhash64", "64-bit xxHash", Int64, xxhash));
}

fn of_values(name: &str, method: &str, result: DataType, hash: impl Hash) -> Definition {
    Definition::named(name, format!("The {method} hash of the values that are not NULL."))
        .takes([("value", Any)])
        .variadic()
        .typed(move |binder, args| {
            for interval in args.iter_mut().filter(|it| Param::Interval.takes(it.data_type())) {
                *interval = as_held(binder, interval.clone())?;
            }
            Ok(result.clone())
        })
        .handles_nulls()
        .cannot_fail()
        .kernel(move |site| kernel(site, hash))
}

fn kernel(site: &CallSite<'_>, hash: impl Hash) -> Result<Kernel> {
    let is_sparks = |leaf: &DataType| match leaf {
        Timestamp(unit, _) | Duration(unit) => *unit == Microsecond,
        _ => {
            Layout::of(leaf) != Layout::Opaque
                && !leaf.is_unsigned_integer()
                && (*leaf == Date32 || !leaf.is_temporal())
        }
    };
    let types: Vec<_> = site.args.iter().map(|arg| arg.data_type.clone()).collect();
    if let Some(other) = types.iter().find(|it| !Nested::takes(it, is_sparks)) {
        return Err(unsupported("hashes", other));
    }
    let is_long = *site.result == Int64;
    Ok(Kernel::new(move |call| {
        let mut hashes = vec![SEED; call.len];
        for (at, data_type) in types.iter().enumerate() {
            add_column(call.cx, call.column(at)?, data_type, &mut hashes, hash)?;
        }
        Ok(match is_long {
            true => Values::I64(call.cx.map(&hashes, u64::cast_signed).freeze()).into(),
            false => Values::I32(call.cx.map(&hashes, |hash| hash as i32).freeze()).into(),
        })
    }))
}

/// A shuffle hashes every row, so the common keys have loops of their own.
fn add_column(
    cx: &Context,
    column: Flat,
    data_type: &DataType,
    hashes: &mut [u64],
    hash: impl Hash,
) -> Result<()> {
    let nulls = column.validity.iter().flat_map(|valid| valid.not(cx).ones().collect::<Vec<_>>());
    let unchanged: Vec<_> = nulls.map(|row| (row, hashes[row])).collect();
    match (&column.values, data_type) {
        (ints, Int8 | Int16 | Int32 | Date32) => {
            let ints = ints.to_ints::<i32>(cx);
            let rows = hashes.iter_mut().zip(&ints);
            cx.simd().run(
                #[inline(always)]
                || rows.for_each(|(seed, int)| *seed = hash(&int.to_le_bytes(), *seed)),
            );
        }
        (ints, Int64 | Timestamp(..) | Decimal128(..=LONG_DIGITS, _)) => {
            let ints = ints.to_ints::<i64>(cx);
            let rows = hashes.iter_mut().zip(&ints);
            cx.simd().run(
                #[inline(always)]
                || rows.for_each(|(seed, int)| *seed = hash(&int.to_le_bytes(), *seed)),
            );
        }
        (Values::Bytes(strings), _) => {
            hashes.iter_mut().zip(strings.iter()).for_each(|(seed, it)| *seed = hash(it, *seed));
        }
        _ => {
            let values = Nested::new(cx, column, data_type)?;
            for (row, seed) in hashes.iter_mut().enumerate() {
                *seed = add(&values, row, *seed, hash);
            }
        }
    }
    unchanged.into_iter().for_each(|(row, seed)| hashes[row] = seed);
    Ok(())
}

fn add(values: &Nested, row: usize, seed: u64, hash: impl Hash) -> u64 {
    let of_row =
        |seed, row| values.children.iter().fold(seed, |seed, child| add(child, row, seed, hash));
    // There is one zero, and one NaN.
    let plain = |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 };
    match (values.item(row), &values.data_type) {
        (Item::Null, _) => seed,
        (Item::Interval(_), _) => unreachable!("its type is refused"),
        (Item::List(rows) | Item::Map(rows), _) => rows.fold(seed, of_row),
        (Item::Struct, _) => of_row(seed, row),
        (Item::Bytes(bytes), _) => hash(bytes, seed),
        (Item::Bool(bit), _) => hash(&i32::from(bit).to_le_bytes(), seed),
        (Item::Float(float), Float32) => hash(&(plain(float) as f32).to_le_bytes(), seed),
        (Item::Float(float), _) => hash(&plain(float).to_le_bytes(), seed),
        (Item::Int(int), Int8 | Int16 | Int32 | Date32) => hash(&(int as i32).to_le_bytes(), seed),
        (Item::Int(int), &Decimal128(digits, _)) if digits > LONG_DIGITS => {
            // The fewest bytes that keep the sign.
            let spare = (if int < 0 { int.leading_ones() } else { int.leading_zeros() } - 1) / 8;
            hash(&int.to_be_bytes()[spare as usize..], seed)
        }
        (Item::Int(int), _) => hash(&(int as i64).to_le_bytes(), seed),
    }
}

/// Spark's variant of the 32-bit Murmur3, in which each of the last bytes is a signed word of its own.
#[inline(always)]
pub fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|word| u32::from_le_bytes(*word));
    let mixed = words.chain(rest.iter().map(|&byte| byte as i8 as u32)).fold(seed, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
