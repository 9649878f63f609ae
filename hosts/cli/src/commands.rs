//! The lines at the prompt that are not SQL.

/// How each is written, and what it does.
pub(crate) const COMMANDS: [(&str, &str); 5] = [
    (".help", "Show this"),
    (".quit", "Leave, as Ctrl-D does"),
    (".schema TABLE", "List a table's columns"),
    (".tables", "List the tables and views"),
    (".timer on|off", "Say how long each statement takes"),
];

const ADVICE: &str = "\
SQL is Spark's. End each statement with `;`. Tab completes, and Ctrl-C cancels. For example:
  select * from 'may.csv' limit 5;
  create table sales as select * from 'in/*.csv';
  summarize sales;";

/// What the user has entered.
pub(crate) enum Entry {
    Sql(String),
    Timer(bool),
    /// To print.
    Answer(String),
    Quit,
}

impl Entry {
    /// None if `line` is the start of SQL.
    pub(crate) fn of_command(line: &str) -> Option<Self> {
        let line = line.trim().trim_end_matches(';');
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        Some(match (word.to_lowercase().as_str(), rest.trim()) {
            (".quit" | ".exit" | "quit" | "exit" | r"\q", "") => Self::Quit,
            (".help" | "help" | r"\?", "") => {
                let lines = COMMANDS.map(|(usage, meaning)| format!("{usage:16}{meaning}\n"));
                Self::Answer(format!("{}\n{ADVICE}", lines.concat()))
            }
            (".tables", "") => Self::Sql("show tables".into()),
            (".schema", table) if !table.is_empty() => Self::Sql(format!("describe {table}")),
            (".schema", _) => {
                Self::Answer("error: .schema needs a table; .tables lists them".into())
            }
            (".timer", "on" | "") => Self::Timer(true),
            (".timer", "off") => Self::Timer(false),
            _ if line.starts_with('.') => {
                Self::Answer(format!("error: there is no command `{line}`; .help lists them"))
            }
            _ => return None,
        })
    }
}
