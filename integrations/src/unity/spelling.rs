//! Names in any case. The open-source server matches them exactly, and SQL does not.

use photic::{ErrorKind, Result};

use super::api::is_denial;
use super::catalog::{Catalog, KINDS, invalid, parts};

impl Catalog {
    /// `name` as the server spells it, as far as its parts exist.
    ///
    /// Each part is tried as it is, then in lower case, and then against what the user can list.
    pub async fn spelling(&self, name: &str) -> Result<String> {
        let mut parts: Vec<_> = parts(name)?.into_iter().map(str::to_owned).collect();
        for depth in 0..parts.len() {
            let Some(part) = self.child(&parts[..depth], &parts[depth]).await? else { break };
            parts[depth] = part;
        }
        Ok(parts.join("."))
    }

    /// Tries `name` as it is, which costs no request more, and then as the server spells it.
    pub(super) async fn in_any_case<T, F: Future<Output = Result<T>>>(
        &self,
        name: &str,
        attempt: impl Fn(String) -> F,
    ) -> Result<T> {
        let missing = match attempt(name.to_owned()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            outcome => return outcome,
        };
        match self.spelling(name).await? {
            spelt if spelt == name => Err(missing),
            spelt => attempt(spelt).await,
        }
    }

    async fn child(&self, parents: &[String], part: &str) -> Result<Option<String>> {
        let full_name = |part: &str| [parents, &[part.to_owned()]].concat().join(".");
        let lower = part.to_lowercase();
        let mut guesses = vec![part, &lower];
        guesses.dedup();
        for guess in guesses {
            match self.get(KINDS[parents.len()], &full_name(guess)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if !is_denial(&error) => return Err(error),
                _ => return Ok(Some(guess.to_owned())),
            }
        }
        let parent = (!parents.is_empty()).then(|| parents.join("."));
        let mut names = match self.children(parent.as_deref()).await {
            Err(error) if is_denial(&error) => Vec::new(),
            names => names?,
        };
        names.retain(|name| name.to_lowercase() == lower);
        if let [one, other, ..] = &names[..] {
            let [name, one, other] = [part, one, other].map(full_name);
            return Err(invalid(format!(
                "{name} could be {one} or {other}; write it in its own case"
            )));
        }
        Ok(names.pop())
    }
}
