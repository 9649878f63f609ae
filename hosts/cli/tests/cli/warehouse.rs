//! Names that last from one command to the next, and commands that race for them.

use super::*;

impl Folder {
    pub(super) fn lake_command(&self, sql: &str) -> Command {
        let mut command = self.command(&["sql", "--warehouse=lake", "--format=csv", sql]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// What `sql` prints in a process of its own, in the warehouse `lake`.
    #[track_caller]
    pub(super) fn lake(&self, sql: &str) -> String {
        text(&self.ok(&["sql", "--warehouse=lake", "--format=csv", sql]).stdout)
    }

    #[track_caller]
    pub(super) fn lake_fails(&self, sql: &str, message: &str) {
        self.fails(&["sql", "--warehouse=lake", sql], 1, message);
    }

    /// Runs the statements at once, and gives each one's output.
    pub(super) fn race(&self, statements: impl Iterator<Item = String>) -> Vec<Output> {
        let all: Vec<_> = statements.map(|it| self.lake_command(&it).spawn().unwrap()).collect();
        all.into_iter().map(|child| child.wait_with_output().unwrap()).collect()
    }
}

#[test]
fn schemas_tables_and_views_outlast_the_command() {
    let folder = Folder::new();
    folder.lake("create schema Shop; use shop; create table Orders as select 1 id");
    folder.lake("use shop; create view twice as select id * 2 n from orders");
    folder.lake("create table outside location 'sales'; insert into shop.orders values (5)");
    folder.lake("create temporary view gone as select 1 id; select * from gone");

    assert_eq!(folder.lake("select sum(n) n from shop.twice"), "n\n12\n");
    assert_eq!(folder.lake("select sum(amount) n from outside"), "n\n31\n");
    assert_eq!(folder.lake("select count(*) n from delta.`lake/shop.db/orders`"), "n\n2\n");
    assert_eq!(folder.lake("show schemas"), "namespace\ndefault\nshop\n");
    assert_eq!(
        folder.lake("show tables in shop"),
        "namespace,tableName,isTemporary\nshop,orders,false\nshop,twice,false\n"
    );
    let listed = folder.lake("create temporary table soon (id int); show tables");
    assert!(listed.ends_with("default,outside,false\n,soon,true\n"), "{listed}");
    folder.lake_fails("select * from gone", "not found");
    folder.lake_fails("create table shop.orders (id int)", "already");
    folder.lake_fails("create table shop.twice (id int)", "is a view");
    folder.lake_fails("create table nowhere.t (id int)", "nowhere");
    folder.lake_fails("drop schema shop", "CASCADE");
}

#[test]
fn a_drop_deletes_only_what_the_warehouse_made() {
    let folder = Folder::new();
    folder.lake("create table outside location 'sales'; create table t as select 1 id");
    folder.lake("alter table t rename to u; create table t as select 2 id");
    assert_eq!(folder.lake("select t.id, u.id old from t, u"), "id,old\n2,1\n");
    folder.lake_fails("alter table t rename to u", "already");

    folder.lake("drop table outside; drop table u; drop table if exists u");
    assert!(!folder.path("lake/t").exists() && folder.path("lake/t-2/_delta_log").exists());
    assert_eq!(folder.sql("csv", "select count(*) n from sales"), "n\n3\n");

    folder.lake("create schema s; create table s.t (id int); drop schema s cascade");
    assert!(!folder.path("lake/s.db/t").exists());
    assert_eq!(folder.lake("show tables"), "namespace,tableName,isTemporary\ndefault,t,false\n");
}

#[test]
fn a_name_stays_text_and_a_users_folder_stays_theirs() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("lake/t")).unwrap();
    fs::write(folder.path("lake/t/notes.txt"), "mine").unwrap();
    for name in ["t", "`../sales`", "_catalog", "`a b/é`"] {
        folder.lake(&format!("create table {name} as select 7 id"));
        assert_eq!(folder.lake(&format!("select * from {name}; drop table {name}")), "id\n7\n");
    }
    assert!(folder.path("lake/t/notes.txt").exists() && folder.path("sales/_delta_log").exists());
}

#[test]
fn racing_commands_lose_no_name_and_share_none() {
    let folder = Folder::new();
    let own = folder.race((0..6).map(|n| format!("create table t{n} as select {n} id")));
    assert!(own.iter().all(|it| it.status.success()), "{own:?}");
    assert_eq!(folder.lake("show tables").lines().count(), 1 + 6);

    let same = folder.race((0..6).map(|n| format!("create table same as select {n} id")));
    let winners: Vec<_> = (0..6).filter(|&n| same[n].status.success()).collect();
    assert_eq!(winners.len(), 1, "{same:?}");
    assert_eq!(folder.lake("select * from same"), format!("id\n{}\n", winners[0]));

    let sql = "create table if not exists once (id int); insert into once values (1)";
    let all = folder.race((0..6).map(|_| sql.to_owned()));
    assert!(all.iter().all(|it| it.status.success()), "{all:?}");
    assert_eq!(folder.lake("select count(*) n from once"), "n\n6\n");
}

#[test]
fn the_other_commands_take_its_names() {
    let folder = Folder::new();
    let run = |arguments: &[&str]| {
        let output = folder.command(arguments).env("PHOTIC_WAREHOUSE", "lake").output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", text(&output.stderr));
        text(&output.stdout)
    };
    run(&["write", "loaded", "sales.csv"]);
    run(&["write", "loaded", "sales.csv", "--mode=append"]);
    assert_eq!(folder.lake("select count(*) n from loaded"), "n\n6\n");
    for _ in 0..2 {
        run(&["stream", "loaded", "copied", "--sql=select * from source", "--app-id=a", "--once"]);
    }
    assert_eq!(folder.lake("select count(*) n from copied"), "n\n6\n");
    assert!(run(&["describe", "loaded"]).contains("amount"));
    assert_eq!(run(&["history", "loaded", "--format=json"]).lines().count(), 2);
}

#[test]
fn a_table_that_is_about_to_vanish_does_not_look_saved() {
    let (folder, create) = (Folder::new(), "create table t as select 1 id");
    let output = folder.command(&["sql", create]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("--warehouse"), "{output:?}");

    let output = folder.ok(&["sql", "--format=csv", &format!("{create}; select * from t")]);
    assert_eq!(text(&output.stdout), "id\n1\n");
    assert!(text(&output.stderr).contains("only in memory"), "{output:?}");
}

/// Later releases must go on reading these rows, and those of `COPY INTO`.
#[test]
fn format_1_opens() {
    let folder = Folder::new();
    let view = r#"{"sql": "select amount from shop.orders", "columns": ["amount"], "aliases": ["n"],
        "schema": "default", "folder": "/", "timeZone": "UTC", "isAnsi": true}"#;
    folder.ok(&["write", "lake/shop.db/orders", "sales.csv"]);
    let catalog = format!(
        "create table c location 'lake/_catalog' tblproperties ('photic.warehouse.format' = '1') as
        select * from values
            ('schema', 'shop', null, null, null),
            ('managed table', 'shop', 'orders', 'shop.db/orders', null),
            ('external table', 'default', 'outside', 'file://{}', null),
            ('view', 'default', 'amounts', null, '{view}'),
            ('folder', null, null, 'shop.db/orders', '1')
        as t(kind, `schema`, name, location, definition)",
        folder.path("sales").display()
    );
    folder.ok(&["sql", &catalog]);
    assert_eq!(folder.lake("select sum(n) n from amounts"), "n\n31\n");
    assert_eq!(folder.lake("select count(*) n from outside"), "n\n3\n");
    folder.lake("drop table shop.orders; create table shop.orders (id int)");
    assert!(folder.path("lake/shop.db/orders-2").exists());

    let newer = "alter table c set tblproperties ('photic.warehouse.format' = '2')";
    folder.ok(&["sql", "-tc=lake/_catalog", newer]);
    folder.lake_fails("show tables", "upgrade Photic");
}

#[test]
fn a_sessions_own_table_does_not_pass_for_the_warehouses() {
    let (folder, own) = (Folder::new(), "create temporary table t as select 8 id");
    folder.lake("create table t as select 1 id; create view v (n) as select * from t");
    for (sql, message) in [
        ("select * from v", "which this session's hides"),
        ("create or replace table t (id int)", "only this session's"),
        ("alter table t rename to default.u", "only this session's"),
    ] {
        let output = folder.lake_command(&format!("{own}; {sql}")).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(message), "{output:?}");
    }
    assert!(
        folder.lake("show create table v").ends_with("CREATE VIEW v (`n`) AS select * from t\n")
    );
}

#[test]
#[cfg(unix)]
fn a_drop_spares_what_another_name_reaches_by_a_link() {
    let folder = Folder::new();
    folder.lake("create table m as select 1 id");
    std::os::unix::fs::symlink("lake", folder.path("link")).unwrap();
    folder.lake("create table e location 'link/m'; drop table m");
    assert_eq!(folder.lake("select * from e"), "id\n1\n");
}

#[test]
fn racing_inserts_never_share_an_identity() {
    let folder = Folder::new();
    folder.lake("create table t (id bigint generated always as identity, n bigint)");
    let all = folder.race((0..8).map(|_| "insert into t (n) select id from range(3)".to_owned()));
    assert!(all.iter().all(|it| it.status.success()), "{all:?}");
    assert_eq!(folder.lake("select count(distinct id) n, max(id) m from t"), "n,m\n24,24\n");
}
