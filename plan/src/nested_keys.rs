//! Groups and joins on structs, lists and other types that operators do not look into.
//!
//! Such a key is encoded as bytes that are equal where the values are, and decoded once a group.

use photic_expr::TypedExpr;

use crate::{Aggregate, Join, Node, Plan, Result};

impl Aggregate {
    /// This node as a plan, whatever the types of its keys.
    pub fn into_plan(self) -> Result<Plan> {
        let encoded = self.keys.iter().map(|key| key.clone().as_key(false));
        let keys = encoded.collect::<Result<Vec<_>>>()?;
        let is_same =
            |(key, original): (&TypedExpr, &TypedExpr)| key.data_type() == original.data_type();
        let (is_plain, originals) = (keys.iter().zip(&self.keys).all(is_same), self.keys);
        let input =
            Plan::new(Node::Aggregate(Self { input: self.input, keys, calls: self.calls }))?;
        if is_plain {
            return Ok(input);
        }
        let mut exprs = input.columns();
        for (key, original) in exprs.iter_mut().zip(&originals) {
            *key = key.clone().key_as(original.data_type())?;
        }
        Plan::new(Node::Project { input, exprs })
    }
}

impl Join {
    /// This node as a plan, whatever the types of its keys.
    pub fn into_plan(mut self) -> Result<Plan> {
        for (left, right) in &mut self.keys {
            if left.data_type() == right.data_type() {
                (*left, *right) = (left.clone().as_key(false)?, right.clone().as_key(false)?);
            }
        }
        Plan::new(Node::Join(self))
    }
}
