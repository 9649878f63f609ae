//! The definitions of one dialect, by name.

use std::sync::Arc;

use hashbrown::HashMap;
use photic_kernels::{Error, Result};

use super::binder::Binder;
use super::definition::Definition;
use crate::function::Syntax;
use crate::typed::{TypedExpr, check_arguments};

#[derive(Clone, Debug, Default)]
pub(crate) struct Registry {
    in_order: Vec<Arc<Definition>>,
    /// Under each name and alias in lower case, the latest first.
    by_name: HashMap<String, Vec<Arc<Definition>>>,
}

impl Registry {
    pub(crate) fn add(&mut self, family: &'static str, definition: Definition) {
        let definition = Arc::new(Definition { family, ..definition });
        for name in &definition.names {
            self.by_name.entry(name.to_lowercase()).or_default().insert(0, definition.clone());
        }
        self.in_order.push(definition);
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Definition> {
        self.in_order.iter().map(Arc::as_ref)
    }

    pub(crate) fn named(&self, name: &str) -> &[Arc<Definition>] {
        self.by_name.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// How a call of `name` with `count` arguments is written.
    pub(crate) fn syntax(&self, name: &str, count: usize) -> Syntax {
        let found = self.named(name).iter().find(|it| it.signature.takes_count(count));
        found.map_or(Syntax::Call, |it| it.syntax)
    }

    /// Calls the definition that takes `args` as they are, or else one that takes them with casts.
    pub(crate) fn call(
        &self,
        binder: &dyn Binder,
        name: &str,
        args: Vec<TypedExpr>,
    ) -> Result<TypedExpr> {
        check_arguments(&args)?;
        super::variants::check(name, &args)?;
        let named = self.named(name);
        if named.is_empty() {
            let remedy = "check its spelling, or add it to the dialect";
            return Err(Error::Unsupported(format!("there is no function `{name}`; {remedy}")));
        }
        let mut fitting = named.iter().filter(|it| {
            it.signature.takes_count(args.len())
                && it.signature.condition.is_none_or(|holds| holds(&args))
        });
        let chosen = (fitting.clone().find(|it| it.takes(&args, None)))
            .or_else(|| {
                fitting.clone().find(|it| it.takes(&args, Some(binder)) && it.keeps_bytes(&args))
            })
            .or_else(|| fitting.clone().find(|it| it.takes(&args, Some(binder))))
            // This one says which argument will not do.
            .or_else(|| fitting.next());
        let Some(chosen) = chosen else {
            let usage: Vec<_> = named.iter().map(|it| it.usage()).collect();
            let (count, usage) = (args.len(), usage.join(" or "));
            let cause = format!("`{name}` cannot take {count} arguments");
            return Err(Error::InvalidPlan(format!("{cause}; call it as {usage}")));
        };
        chosen.call(binder, args)
    }
}
