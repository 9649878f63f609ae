//! Plans as text: one line a node, each input indented below the node that reads it.

use std::fmt::{self, Display, Formatter};

use arrow::datatypes::Schema;
use hashbrown::HashSet;
use photic_expr::TypedExpr;

use crate::node::fields_of;
use crate::{Aggregate, AggregateCall, Join, JoinKind, Node, Plan};
use crate::{Frame, FrameBound, Scan, Side, SortColumn, Window, WindowCall};

impl Plan {
    /// One line about the plan's last step. The plan's `Display` has such a line for every step.
    pub fn describe(&self) -> String {
        match self.node() {
            Node::Scan(scan) => describe_scan(scan),
            Node::Filter { input, predicate } => {
                format!("Filter {}", predicate.display(input.schema()))
            }
            Node::Project { input, exprs } => {
                let exprs = exprs.iter().map(|expr| expr.display(input.schema()).to_string());
                format!("Project [{}]", self.named(exprs).join(", "))
            }
            Node::Aggregate(aggregate) => self.describe_aggregate(aggregate),
            Node::Join(join) => self.describe_join(join),
            Node::Sort { input, keys, limit } => {
                let keys = list(keys.iter().map(|key| describe_sort_key(key, input.schema())));
                format!("Sort [{keys}]{}", clause("limit", *limit))
            }
            Node::Window { input, window } => describe_window(window, input.schema()),
            Node::Unnest { input, lists, .. } => {
                format!(
                    "Unnest [{}]",
                    list(lists.iter().map(|&at| input.schema().field(at).name()))
                )
            }
            Node::Limit { skip, fetch, .. } => {
                let fetch = fetch.map_or("all".into(), |fetch| fetch.to_string());
                format!("Limit {fetch}{}", clause("offset", Some(*skip).filter(|&skip| skip > 0)))
            }
            Node::Union(_) => "Union".into(),
            Node::WithParameter { id, .. } => format!("WithParameter ${id}"),
            Node::Shared { id, .. } => format!("Shared #{id}"),
            Node::Extension { operator, .. } => format!("Extension {}", operator.name()),
        }
    }

    fn describe_aggregate(&self, Aggregate { input, keys, calls }: &Aggregate) -> String {
        let input = input.schema();
        let texts = keys.iter().map(|key| key.display(input).to_string());
        let columns = self.named(texts.chain(calls.iter().map(|call| call.text(input))));
        let (keys, calls) = columns.split_at(keys.len());
        let keys = (!keys.is_empty()).then(|| format!("[{}]", keys.join(", ")));
        format!("Aggregate [{}]{}", calls.join(", "), clause("by", keys))
    }

    fn describe_join(&self, join: &Join) -> String {
        let (left, right) = (join.left.schema(), join.right.schema());
        let equals = if join.nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
        let keys = join.keys.iter();
        let keys = keys.map(|(a, b)| format!("{} {equals} {}", a.display(left), b.display(right)));
        let both = Schema::new([fields_of(&join.left), fields_of(&join.right)].concat());
        let is_cross = join.kind == JoinKind::Inner && join.keys.is_empty();
        format!(
            "Join {} [{}]{}{} build {}",
            if is_cross { "Cross".into() } else { format!("{:?}", join.kind) },
            list(self.schema().fields().iter().map(|field| field.name())),
            clause("on", (!join.keys.is_empty()).then(|| list(keys))),
            clause("where", join.residual.as_ref().map(|residual| residual.display(&both))),
            if join.build == Side::Left { "left" } else { "right" },
        )
    }

    /// The text of each column, followed by its name where that differs.
    fn named(&self, texts: impl Iterator<Item = String>) -> Vec<String> {
        let names = self.schema().fields().iter().map(|field| field.name());
        let pairs = texts.zip(names);
        pairs
            .map(|(text, name)| if text == *name { text } else { format!("{text} AS {name}") })
            .collect()
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut pending, mut shown) = (vec![(self, 0)], HashSet::new());
        while let Some((plan, indent)) = pending.pop() {
            writeln!(f, "{:indent$}{}", "", plan.describe())?;
            // A shared subplan is written out once.
            if matches!(plan.node(), Node::Shared { id, .. } if !shown.insert(*id)) {
                continue;
            }
            pending.extend(plan.node().inputs().into_iter().rev().map(|input| (input, indent + 2)));
        }
        Ok(())
    }
}

impl AggregateCall {
    /// The call as SQL, with the column names of `input`.
    pub(crate) fn text(&self, input: &Schema) -> String {
        let text = |expr: &TypedExpr| expr.display(input).to_string();
        let (arguments, filter) =
            (Vec::from_iter(self.arguments.iter().map(text)), self.filter.as_ref().map(text));
        let name = match (self.phase.reads_states(), self.state_field()) {
            (false, None) => self.name().to_owned(),
            (false, Some(column)) => format!("partial {}.{}", self.name(), column.name()),
            (true, Some(column)) => format!("merge {}.{}", self.name(), column.name()),
            (true, None) => format!("final {}", self.name()),
        };
        fmt::from_fn(|f| write_call(f, &name, self.distinct, &arguments, filter.as_ref()))
            .to_string()
    }
}

pub(crate) fn write_call(
    f: &mut Formatter<'_>,
    name: &str,
    distinct: bool,
    arguments: &[impl Display],
    filter: Option<impl Display>,
) -> fmt::Result {
    let arguments = if arguments.is_empty() { "*".into() } else { list(arguments.iter()) };
    write!(f, "{name}({}{arguments})", if distinct { "DISTINCT " } else { "" })?;
    filter.map_or(Ok(()), |filter| write!(f, " FILTER (WHERE {filter})"))
}

fn describe_scan(Scan { source, columns, filter }: &Scan) -> String {
    let table = source.schema();
    let columns = list(columns.iter().map(|&column| table.field(column).name()));
    let filter = clause("where", filter.as_ref().map(|filter| filter.display(&table)));
    format!("Scan {} [{columns}]{filter}", source.name())
}

fn describe_window(Window { partition, order, calls, top }: &Window, input: &Schema) -> String {
    let name = |column: &usize| input.field(*column).name();
    let call = |call: &WindowCall| {
        let (arguments, ignores_nulls) = match call {
            WindowCall::Aggregate(call, frame) => {
                return format!("{} {}", call.text(input), describe_frame(frame, input));
            }
            WindowCall::Ntile(buckets) => (buckets.to_string(), false),
            WindowCall::Lead { value, offset, default, ignores_nulls } => {
                let default =
                    default.as_ref().map_or(String::new(), |it| format!(", {}", name(it)));
                (format!("{}, {}{default}", name(value), offset.unsigned_abs()), *ignores_nulls)
            }
            WindowCall::NthValue { value, n, ignores_nulls, .. } => {
                (format!("{}, {n}", name(value)), *ignores_nulls)
            }
            _ => (String::new(), false),
        };
        let nulls = if ignores_nulls { " IGNORE NULLS" } else { "" };
        let frame =
            call.frame().map_or(String::new(), |it| format!(" {}", describe_frame(it, input)));
        format!("{}({arguments}){nulls}{frame}", call.name())
    };
    let bracketed = |keys: String| (!keys.is_empty()).then(|| format!("[{keys}]"));
    format!(
        "Window [{}]{}{}{}",
        list(calls.iter().map(call)),
        clause("partition", bracketed(list(partition.iter().map(name)))),
        clause("order", bracketed(list(order.iter().map(|key| describe_sort_key(key, input))))),
        clause("top", top.map(|top| top.ranks)),
    )
}

/// As `Rows -2..0`, or `Range ..0` where the start is unbounded.
fn describe_frame(Frame { unit, start, end }: &Frame, input: &Schema) -> String {
    let [start, end] = [start, end].map(|bound| match bound {
        FrameBound::Unbounded => String::new(),
        FrameBound::Offset(offset) => offset.to_string(),
        FrameBound::Reaches(column) => input.field(*column).name().clone(),
    });
    format!("{unit:?} {start}..{end}")
}

fn describe_sort_key(key: &SortColumn, input: &Schema) -> String {
    let order = match (key.descending, key.nulls_first) {
        (false, false) => "",
        (false, true) => " NULLS FIRST",
        (true, true) => " DESC",
        (true, false) => " DESC NULLS LAST",
    };
    format!("{}{order}", input.field(key.column).name())
}

fn clause(word: &str, value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| format!(" {word} {value}"))
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
