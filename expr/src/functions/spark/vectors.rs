//! Arrays of floats as vectors, such as embeddings. A vector that has a NULL gives NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float32Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType::{self, Float32};
use arrow::datatypes::Float32Type;
use photic_kernels::vector::Bitmap;
use photic_kernels::{Error, Result};

use crate::compute::collections::{Collections, list_of};
use crate::function::{Invocation, Kernel, each_row, with_nulls};
use crate::functions::family::Family;
use crate::registry::Param::{self, Double};
use crate::registry::{Definition, DefinitionBuilder, Only, Reading};

/// A name, a summary and a body.
type OfTwo = (&'static str, &'static str, fn(&[f32], &[f32]) -> Option<f32>);

const OF_TWO: [OfTwo; 3] = [
    ("vector_inner_product", "The sum of the products of the items.", |a, b| Some(product(a, b))),
    ("vector_l2_distance", "The Euclidean distance.", |a, b| {
        Some(total(a.iter().zip(b).map(|(a, b)| (a - b) * (a - b))).sqrt())
    }),
    (
        "vector_cosine_similarity",
        "The cosine of the angle between the two, or NULL if one has no length.",
        |a, b| {
            Some((product(a, a) * product(b, b)).sqrt())
                .filter(|it| *it != 0.0)
                .map(|lengths| product(a, b) / lengths)
        },
    ),
];

pub(in crate::functions) fn define(family: &mut Family<'_>) {
    for (name, summary, body) in OF_TWO {
        family.spark(start(name, summary, Float32).takes([("a", Param::List), ("b", Param::List)]).kernel(move |_| {
            Ok(Kernel::new(move |call| {
                let (a, b) = (Vectors::of(call, 0)?, Vectors::of(call, 1)?);
                each_row(call, &Float32, |row| {
                    if a.arrays.items(row).len() != b.arrays.items(row).len() {
                        return Err(Error::InvalidValue("two vectors differ in their number of items; give as many in each".into()));
                    }
                    Ok(a.get(row).zip(b.get(row)).and_then(|(a, b)| body(a, b)).map(f64::from))
                })
            }))
        }));
    }
    let with_degree = |name, summary, result| {
        start(name, summary, result)
            .takes([("vector", Param::List), ("degree", Double)])
            .last_defaults_to(2.0)
    };
    family.spark(
        with_degree("vector_norm", "The length by the norm of `degree` 1, 2 or infinity.", Float32)
            .kernel(|_| {
                Ok(Kernel::new(|call| {
                    let (vectors, first) = (Vectors::of(call, 0)?, call.row(0));
                    each_row(call, &Float32, |row| {
                        vectors
                            .get(row)
                            .map(|it| norm(it, first.at(row).float(1)).map(f64::from))
                            .transpose()
                    })
                }))
            }),
    );
    family.spark(
        with_degree(
            "vector_normalize",
            "`vector` over its length, or NULL if that is zero.",
            list_of(&Float32),
        )
        .kernel(|_| {
            Ok(Kernel::new(|call| {
                let (vectors, mut norms) = (Vectors::of(call, 0)?, vec![0.0; call.len]);
                for row in call.valid_rows() {
                    norms[row] = vectors.get(row).map_or(Ok(0.0), |it| {
                        if it.is_empty() { Ok(1.0) } else { norm(it, call.row(row).float(1)) }
                    })?;
                }
                let items = vectors
                    .items
                    .values()
                    .iter()
                    .zip(vectors.arrays.rows())
                    .map(|(item, row)| item / norms[row as usize]);
                let columns = vec![Arc::new(Float32Array::from_iter_values(items)) as ArrayRef];
                let scaled = Collections { columns, ..vectors.arrays }
                    .into_flat(call.cx, &list_of(&Float32))?;
                with_nulls(call.cx, scaled, &Bitmap::mark(call.cx, &norms, |norm| norm != 0.0))
            }))
        }),
    );
}

fn start(name: &str, summary: &str, result: DataType) -> DefinitionBuilder {
    Definition::named(name, summary)
        .cost(500)
        .reading(Reading::Written)
        .only(["a", "b", "vector"], Only::FLOATS)
        .only(["degree"], Only::FLOAT)
        .returns(result)
}

struct Vectors {
    arrays: Collections,
    items: Float32Array,
    valid: NullBuffer,
}

impl Vectors {
    fn of(call: &Invocation<'_>, at: usize) -> Result<Self> {
        let arrays = Collections::live(call, at)?;
        Ok(Self {
            items: arrays.columns[0].as_primitive::<Float32Type>().clone(),
            valid: arrays.validity(),
            arrays,
        })
    }

    fn get(&self, row: usize) -> Option<&[f32]> {
        let items = self.arrays.items(row);
        (self.valid.null_count() == 0 || items.clone().all(|at| self.valid.is_valid(at)))
            .then(|| &self.items.values()[items])
    }
}

fn total(terms: impl Iterator<Item = f32>) -> f32 {
    terms.fold(0.0, |sum, term| sum + term)
}

fn product(a: &[f32], b: &[f32]) -> f32 {
    total(a.iter().zip(b).map(|(a, b)| a * b))
}

fn norm(vector: &[f32], degree: f64) -> Result<f32> {
    let sizes = vector.iter().map(|item| item.abs());
    match degree {
        1.0 => Ok(total(sizes)),
        2.0 => Ok(product(vector, vector).sqrt()),
        f64::INFINITY => Ok(sizes.fold(0.0, f32::max)),
        _ => Err(Error::InvalidValue(format!(
            "there is no norm of degree {degree}; give 1, 2 or infinity"
        ))),
    }
}
