//! AES. An encrypted value starts with its initialization vector, if its mode has one.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::U12;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use aes::{Aes128, Aes192, Aes256};
use aes_gcm::AesGcm;
use aes_gcm::aead::{Aead, Payload};
use arrow::datatypes::DataType;
use photic_kernels::{Error, Result};

use crate::function::{Row, TextWriter};
use crate::functions::family::Family;
use crate::registry::Param::{Bytes, Text};
use crate::registry::{Definition, Only, Reading};

#[derive(Clone, Copy)]
enum Mode {
    Ecb,
    Cbc,
    Gcm,
}

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    let [bytes, key, mode, padding, associated] = [
        ("bytes", Bytes),
        ("key", Bytes),
        ("mode", Text),
        ("padding", Text),
        ("associated", Bytes),
    ];
    family.spark(
        Definition::named("aes_encrypt", "`bytes` encrypted in the `mode` GCM, CBC or ECB. The default is GCM, with a random `vector`.")
            .takes([bytes, key, mode, padding, ("vector", Bytes), associated])
            .optional(4)
            .only(["bytes", "key", "vector", "associated"], Only::BYTES)
            .returns(DataType::Binary)
            .volatile()
            .text_of_rows(encrypt),
    );
    family.spark_and_try("aes_decrypt", "What `aes_encrypt` made `bytes` of.", false, |start| {
        start
            .takes([bytes, key, mode, padding, associated])
            .optional(3)
            .reading(Reading::Written)
            .only(["bytes", "key", "associated"], Only::BYTES)
            .returns_trying_arguments(DataType::Binary)
            .text_of_rows(decrypt)
    });
}

fn wrong(cause: &str, remedy: &str) -> Error {
    Error::InvalidValue(format!("{cause}; {remedy}"))
}

impl Mode {
    /// That of `row`, and its associated data, which is argument number `at`.
    fn of(row: Row<'_>, at: usize) -> Result<(Self, &[u8])> {
        let [mode, padding] =
            [row.text_or(2, "GCM")?, row.text_or(3, "DEFAULT")?].map(str::to_ascii_uppercase);
        let associated = if row.has(at) { row.bytes(at) } else { &[] };
        match (mode.as_str(), padding.as_str()) {
            ("GCM", "DEFAULT" | "NONE") => Ok((Self::Gcm, associated)),
            ("CBC", "DEFAULT" | "PKCS") if associated.is_empty() => Ok((Self::Cbc, associated)),
            ("ECB", "DEFAULT" | "PKCS") if associated.is_empty() => Ok((Self::Ecb, associated)),
            _ => Err(wrong(
                "AES has no such mode",
                "give GCM, or CBC or ECB with PKCS and no associated data",
            )),
        }
    }

    fn vector_bytes(self) -> usize {
        match self {
            Self::Ecb => 0,
            Self::Cbc => 16,
            Self::Gcm => 12,
        }
    }
}

/// Computes `$body` with `$cipher` as the cipher that takes `$key`.
macro_rules! with_cipher {
    ($key:expr, $cipher:ident => $body:expr) => {
        match $key.len() {
            16 => {
                type $cipher = Aes128;
                $body
            }
            24 => {
                type $cipher = Aes192;
                $body
            }
            32 => {
                type $cipher = Aes256;
                $body
            }
            _ => return Err(wrong("an AES key has the wrong length", "give 16, 24 or 32 bytes")),
        }
    };
}

fn encrypt(out: &mut TextWriter, row: Row<'_>) -> Result<()> {
    let ((mode, aad), msg, key) = (Mode::of(row, 5)?, row.bytes(0), row.bytes(1));
    let random: [u8; 16] = rand::random();
    let given = row.has(4).then(|| row.bytes(4)).filter(|it| !it.is_empty());
    let vector = given.unwrap_or(&random[..mode.vector_bytes()]);
    let encrypted = with_cipher!(key, C => match mode {
        Mode::Ecb => ecb::Encryptor::<C>::new_from_slice(key).ok()
            .map(|it| it.encrypt_padded_vec::<Pkcs7>(msg)),
        Mode::Cbc => cbc::Encryptor::<C>::new_from_slices(key, vector).ok()
            .map(|it| it.encrypt_padded_vec::<Pkcs7>(msg)),
        Mode::Gcm => AesGcm::<C, U12>::new_from_slice(key).ok()
            .and_then(|it| it.encrypt(vector.try_into().ok()?, Payload { msg, aad }).ok()),
    });
    let misfit = || {
        wrong(
            "an initialization vector has the wrong length",
            "give 12 bytes for GCM, 16 for CBC and none for ECB",
        )
    };
    out.push(vector);
    encrypted
        .filter(|_| vector.len() == mode.vector_bytes())
        .map(|bytes| out.push(bytes))
        .ok_or_else(misfit)
}

fn decrypt(out: &mut TextWriter, row: Row<'_>) -> Result<()> {
    let ((mode, aad), key) = (Mode::of(row, 4)?, row.bytes(1));
    let failure =
        || wrong("a value cannot be decrypted", "give the key and the mode that encrypted it");
    let (vector, msg) = row.bytes(0).split_at_checked(mode.vector_bytes()).ok_or_else(failure)?;
    let decrypted = with_cipher!(key, C => match mode {
        Mode::Ecb => ecb::Decryptor::<C>::new_from_slice(key).ok()
            .and_then(|it| it.decrypt_padded_vec::<Pkcs7>(msg).ok()),
        Mode::Cbc => cbc::Decryptor::<C>::new_from_slices(key, vector).ok()
            .and_then(|it| it.decrypt_padded_vec::<Pkcs7>(msg).ok()),
        Mode::Gcm => AesGcm::<C, U12>::new_from_slice(key).ok()
            .and_then(|it| it.decrypt(vector.try_into().ok()?, Payload { msg, aad }).ok()),
    });
    // Java makes nothing of nothing, though that lacks its padding.
    let is_empty = msg.is_empty() && !matches!(mode, Mode::Gcm);
    decrypted.or(is_empty.then(Vec::new)).map(|bytes| out.push(bytes)).ok_or_else(failure)
}
