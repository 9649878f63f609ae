//! Names that match regardless of case.
//!
//! DataFusion matches names exactly, after lowering those without quotes. So before it plans a
//! statement, we give every name in it one spelling: that of a column of the statement's tables,
//! else that of an alias, else lower case. Over a table with a column `UserId`,
//! `SELECT USERID` becomes `SELECT "UserId"`.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::common::{Result, TableReference};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, Expr, Ident, ObjectName, ObjectNamePart, TableAlias, TableAliasColumnDef,
    TableFactor, VisitorMut,
};

use super::dialect::SqlDialect;
use super::syntax::given_names::GivenNames;
use super::syntax::mentions::{Mentions, lower_parts};
use super::syntax::walk::{CONTINUE, walk};

/// The spellings of one statement's names. Every map's keys are in lower case.
#[derive(Default)]
pub(super) struct Names {
    /// The statement's tables, as the catalog spells them, and their columns.
    tables: HashMap<String, (TableReference, Fields)>,
    columns: HashMap<String, String>,
    aliases: HashMap<String, String>,
    /// Those that columns get other than by an alias.
    given: HashMap<String, String>,
    /// Spellings that stay as typed, because a table has a name twice in different cases.
    case_collisions: HashSet<String>,
    ctes: HashSet<String>,
    /// Every name in the statement, as respelt.
    used: HashSet<String>,
    dialect: SqlDialect,
    /// Those of the casts around the node. In Spark's SQL they are texts that look like names.
    types: Vec<ast::DataType>,
}

impl Names {
    /// Respells `statement` in place.
    pub(super) async fn resolve(statement: &mut Statement, state: &SessionState) -> Result<Self> {
        let mut mentions = Mentions::default();
        walk(statement, &mut mentions);
        let Mentions { relations, aliases, ctes } = mentions;
        let dialect = SqlDialect::of(state.config_options());
        let mut given = GivenNames::default();
        if dialect == SqlDialect::Spark {
            walk(statement, &mut given);
        }
        let mut names = Self { aliases, given: given.0, ctes, dialect, ..Self::default() };
        for relation in relations {
            names.look_up(&relation, state).await?;
        }
        walk(statement, &mut names);
        Ok(names)
    }

    /// The result's `schema` with each alias as it was typed.
    pub(super) fn restore(&self, schema: &SchemaRef) -> SchemaRef {
        let restore = |field: &Arc<Field>| match self.aliases.get(&field.name().to_lowercase()) {
            Some(alias) if !self.case_collisions.contains(field.name()) => {
                Field::clone(field).with_name(alias)
            }
            _ => Field::clone(field),
        };
        let fields: Fields = schema.fields().iter().map(restore).collect();
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }

    /// The columns of the statement's tables that it names, in alphabetical order.
    pub(super) fn mentioned_columns(&self) -> Fields {
        let all = self.tables.values().flat_map(|(_, fields)| fields);
        let mut columns: Vec<_> = all.filter(|field| self.used.contains(field.name())).collect();
        columns.sort_by_key(|field| (field.name(), field.data_type()));
        columns.dedup_by_key(|field| (field.name(), field.data_type()));
        columns.into_iter().cloned().collect()
    }

    async fn look_up(&mut self, relation: &ObjectName, state: &SessionState) -> Result<()> {
        let parts = lower_parts(relation);
        let key = parts.join(".");
        if self.tables.contains_key(&key) {
            return Ok(());
        }
        let reference = |name: &str| match &parts[..] {
            [catalog, schema, _] => TableReference::full(&**catalog, &**schema, name),
            [schema, _] => TableReference::partial(&**schema, name),
            _ => TableReference::bare(name),
        };
        // The planner reports whatever is not found here.
        let Some(mut name) = parts.last().cloned() else { return Ok(()) };
        let Ok(schema) = state.schema_for_ref(reference(&name)) else { return Ok(()) };
        if !schema.table_exist(&name) {
            let mut spellings = schema.table_names().into_iter();
            name = spellings.find(|spelling| spelling.to_lowercase() == name).unwrap_or(name);
        }
        let Some(table) = schema.table(&name).await? else { return Ok(()) };

        let fields = table.schema().fields().clone();
        self.note_case_collisions(&fields);
        for name in fields.iter().map(|field| field.name()) {
            self.columns.entry(name.to_lowercase()).or_insert_with(|| name.clone());
        }
        self.tables.insert(key, (reference(&name), fields));
        Ok(())
    }

    /// Notes the names that differ only in case within one table, or within one struct of it.
    fn note_case_collisions(&mut self, fields: &Fields) {
        let mut seen = HashMap::new();
        for field in fields {
            let first = *seen.entry(field.name().to_lowercase()).or_insert(field.name());
            if first != field.name() {
                self.case_collisions.extend([first.clone(), field.name().clone()]);
            }
            match field.data_type() {
                DataType::Struct(fields) => self.note_case_collisions(fields),
                DataType::List(item) | DataType::LargeList(item) | DataType::Map(item, _) => {
                    self.note_case_collisions(&[item.clone()].into());
                }
                _ => {}
            }
        }
    }

    fn spelling(&self, name: &str) -> String {
        if self.case_collisions.contains(name) {
            return name.to_owned();
        }
        let lower = name.to_lowercase();
        let known =
            [&self.columns, &self.aliases, &self.given].into_iter().find_map(|it| it.get(&lower));
        known.cloned().unwrap_or(lower)
    }

    fn table(&self, relation: &ObjectName) -> Option<&(TableReference, Fields)> {
        self.tables.get(&lower_parts(relation).join("."))
    }
}

impl VisitorMut for Names {
    type Break = Infallible;

    /// Gives a table an alias where it, or one of its columns, is spelt unlike the same name
    /// elsewhere in the statement.
    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        // These aliases become values, so they stay as they are typed.
        if let TableFactor::Unpivot { columns, .. } = factor {
            columns
                .iter_mut()
                .flat_map(|it| &mut it.alias)
                .for_each(|it| it.quote_style = Some('\''));
        }
        if let TableFactor::Table { name, alias, args: None, .. } = factor
            && let Some((table, fields)) = self.table(name)
            && !self.ctes.contains(&lower_parts(name).join("."))
        {
            let differs = |name: &str| self.spelling(name) != name;
            let renames_columns = fields.iter().any(|field| differs(field.name()));
            if renames_columns || differs(table.table()) {
                let name = Ident::with_quote('"', table.table());
                let new = TableAlias { explicit: true, name, columns: Vec::new(), at: None };
                let columns = &mut alias.get_or_insert(new).columns;
                if renames_columns && columns.is_empty() {
                    columns.extend(fields.iter().map(|field| TableAliasColumnDef {
                        name: Ident::with_quote('"', field.name()),
                        data_type: None,
                    }));
                }
            }
        }
        CONTINUE
    }

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> ControlFlow<Infallible> {
        // In single quotes it is a string that the grammar happens to hold as a name.
        if ident.quote_style != Some('\'') {
            respell(ident, self.spelling(&ident.value));
            self.used.insert(ident.value.clone());
        }
        CONTINUE
    }

    fn post_visit_relation(&mut self, relation: &mut ObjectName) -> ControlFlow<Infallible> {
        if !self.ctes.contains(&lower_parts(relation).join(".")) {
            lower(relation);
            let spelling = self.table(relation).map(|(table, _)| table.table().to_owned());
            if let (Some(spelling), Some(ObjectNamePart::Identifier(name))) =
                (spelling, relation.0.last_mut())
            {
                respell(name, spelling);
            }
        }
        CONTINUE
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Some(written) = type_in(expr).filter(|_| self.dialect == SqlDialect::Spark) {
            self.types.push(std::mem::replace(written, ast::DataType::Unspecified));
        }
        // These may name a field of a new struct or a key of a map, and so keep their spelling.
        let as_typed: Vec<_> = match expr {
            _ if self.dialect != SqlDialect::Spark => Vec::new(),
            Expr::Named { name, .. } => vec![name],
            Expr::Dictionary(fields) => fields.iter_mut().map(|it| &mut it.key).collect(),
            Expr::CompoundIdentifier(path) => path.iter_mut().skip(1).collect(),
            Expr::CompoundFieldAccess { access_chain, .. } => {
                access_chain.iter_mut().filter_map(after_dot).collect()
            }
            _ => Vec::new(),
        };
        for name in as_typed {
            name.quote_style = Some('\'');
            self.used.insert(self.spelling(&name.value));
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Some((place, written)) = type_in(expr).and_then(|it| Some((it, self.types.pop()?))) {
            *place = written;
        }
        match expr {
            Expr::Function(call) => {
                lower(&mut call.name);
                if self.dialect == SqlDialect::DataFusion {
                    respell_spark_aggregate(call);
                }
            }
            Expr::Value(value) if self.dialect == SqlDialect::DataFusion => {
                // A number with an exponent is a float in SQL, and may be far beyond any decimal.
                if let ast::Value::Number(digits, _) = &value.value
                    && digits.contains(['e', 'E'])
                {
                    *expr = Expr::TypedString(ast::TypedString {
                        data_type: ast::DataType::DoublePrecision,
                        value: ast::Value::SingleQuotedString(digits.clone()).with_span(value.span),
                        uses_odbc_syntax: false,
                    });
                }
            }
            _ => {}
        }
        CONTINUE
    }
}

fn after_dot(step: &mut AccessExpr) -> Option<&mut Ident> {
    if let AccessExpr::Dot(Expr::Identifier(name)) = step { Some(name) } else { None }
}

fn type_in(expr: &mut Expr) -> Option<&mut ast::DataType> {
    match expr {
        Expr::Cast { data_type, .. } | Expr::TypedString(ast::TypedString { data_type, .. }) => {
            Some(data_type)
        }
        _ => None,
    }
}

/// Sets a name, in quotes only if DataFusion would lower it otherwise: bare words such as
/// `current_date` and `DEFAULT` mean something else in quotes.
fn respell(ident: &mut Ident, spelling: String) {
    if spelling.bytes().any(|byte| byte.is_ascii_uppercase()) {
        ident.quote_style = Some('"');
    }
    ident.value = spelling;
}

/// Gives DataFusion's spelling to the aggregates that Delta's users know by Spark's names.
fn respell_spark_aggregate(call: &mut ast::Function) {
    let [ObjectNamePart::Identifier(name)] = &mut call.name.0[..] else { return };
    match name.value.as_str() {
        "variance" => name.value = "var_samp".into(),
        "collect_list" => {
            name.value = "array_agg".into();
            call.null_treatment.get_or_insert(ast::NullTreatment::IgnoreNulls);
        }
        _ => {}
    }
}

fn lower(name: &mut ObjectName) {
    for part in &mut name.0 {
        if let ObjectNamePart::Identifier(ident) = part
            && ident.quote_style != Some('\'')
        {
            ident.value = ident.value.to_lowercase();
        }
    }
}
