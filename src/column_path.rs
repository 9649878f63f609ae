//! Names a column, or a field within one.

/// The names that lead to a column, outermost first.
#[derive(Debug, Clone)]
pub struct ColumnPath(pub(crate) Vec<String>);

impl From<&str> for ColumnPath {
    fn from(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }
}

impl From<String> for ColumnPath {
    fn from(name: String) -> Self {
        Self(vec![name])
    }
}

impl<const N: usize> From<[&str; N]> for ColumnPath {
    fn from(names: [&str; N]) -> Self {
        Self(names.map(str::to_owned).into())
    }
}

impl From<Vec<String>> for ColumnPath {
    fn from(names: Vec<String>) -> Self {
        Self(names)
    }
}

impl ColumnPath {
    pub(crate) fn into_names(self) -> Vec<String> {
        self.0
    }
}
