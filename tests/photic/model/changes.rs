//! Each kind of change, made to the table and worked out on the model.

use std::time::Duration;

use photic::arrow::datatypes::{DataType, Field};
use photic::{Alter, Expr, Merge, Optimize, VacuumOptions, Written};
use rand::RngExt;

use super::World;
use super::state::{Row, State};
use crate::*;

/// How many kinds of change make a commit.
pub(super) const KINDS: usize = 12;

const CONSTRAINT: &str = "k >= 0";

type Test = Box<dyn Fn(&Row) -> bool>;

impl World {
    /// Makes a change, and makes `state` what the table should then be.
    pub(super) fn change(&mut self, state: &mut State) -> (&'static str, Option<Written>) {
        let options = &self.options.clone();
        state.breaks_feed = false;
        let (name, written) = match self.random.random_range(0..22) {
            _ if state.rows.len() < 5 => ("append", self.append(state)),
            0..2 => ("append", self.append(state)),
            2..5 => {
                let (predicate, holds) = self.predicate(state);
                let deleted = state.rows.extract_if(.., |row| holds(row)).count();
                let written = block_on(self.table.delete(predicate, options)).unwrap();
                assert_eq!(written.rows_deleted(), deleted as u64);
                ("delete", written)
            }
            5..8 => ("update", self.update(state)),
            8..13 => return ("merge", self.merge(state)),
            13 => {
                let (predicate, holds) = self.predicate(state);
                let new: Vec<_> = self.new_rows(state).into_iter().filter(&holds).collect();
                state.rows.retain(|row| !holds(row));
                state.rows.extend(new.clone());
                let options = options.clone().replace_where(predicate);
                ("replace", self.table.overwrite_blocking([state.batch(&new)], &options).unwrap())
            }
            14..16 => {
                let is_clustered = !self.table.snapshot().clustering_columns().is_empty();
                let (name, how) = match self.random.random_bool(0.5) {
                    is_full if is_clustered => ("cluster", Optimize::new().full(is_full)),
                    true => ("z-order", Optimize::new().z_order(["k", state.v()])),
                    false => ("compact", Optimize::new()),
                };
                (name, block_on(self.table.optimize(&how, options)).unwrap())
            }
            16..18 => return ("restore", self.restore(state)),
            18 => {
                let all = VacuumOptions::new().retain(Duration::ZERO).force(true);
                block_on(self.table.vacuum(&all)).unwrap();
                self.vacuumed_at = self.table.version();
                self.history.iter_mut().for_each(|past| past.breaks_feed = true);
                return ("vacuum", None);
            }
            _ => {
                let (name, change) = self.alteration(state);
                (name, block_on(self.table.alter(&change, options)).unwrap())
            }
        };
        (name, Some(written))
    }

    fn append(&mut self, state: &mut State) -> Written {
        let mut new = self.new_rows(state);
        if state.is_constrained {
            let bad = state.batch(&[Row { k: -1, ..new[0] }]);
            let refusal = self.table.append_blocking([bad], &self.options);
            assert_fails(refusal, ErrorKind::InvalidInput, &["k = -1", CONSTRAINT]);
        }
        let written = self.table.append_blocking([state.batch(&new)], &self.options).unwrap();
        state.rows.append(&mut new);
        written
    }

    fn update(&mut self, state: &mut State) -> Written {
        let ((predicate, holds), moves) = (self.predicate(state), self.random.random_bool(0.3));
        let mut values = vec![(state.v(), col(state.v()) + lit(1))];
        values.extend(moves.then(|| ("p", lit("b"))));
        let mut updated = 0;
        for row in state.rows.iter_mut().filter(|row| holds(row)) {
            (row.v, row.p) = (row.v.map(|v| v + 1), if moves { Some("b") } else { row.p });
            updated += 1;
        }
        let written = block_on(self.table.update(predicate, values, &self.options)).unwrap();
        assert_eq!(written.rows_updated(), updated);
        written
    }

    fn merge(&mut self, state: &mut State) -> Option<Written> {
        let mut source = self.new_rows(state);
        for (row, old) in source.iter_mut().zip(&state.rows).skip(1) {
            row.k = if self.random.random_bool(0.6) { old.k } else { row.k };
        }
        let [deletes, replaces, adds_up, inserts, sweeps, repeats] =
            [0.4, 0.5, 0.5, 0.7, 0.3, 0.1].map(|chance| self.random.random_bool(chance));
        let twin = source.iter().find(|new| state.rows.iter().any(|old| old.k == new.k)).cloned();
        source.extend(twin.clone().filter(|_| repeats));

        let [old, new] = ["target", "source"].map(|side| col(format!("{side}.{}", state.v())));
        let mut merge =
            Merge::new(plan_of(&state.batch(&source)), col("target.k").eq(col("source.k")));
        if deletes {
            merge = merge.when_matched_delete(new.clone().lt(lit(20)));
        }
        if replaces {
            merge = merge.when_matched_update_all(old.clone().lt(new.clone()));
        }
        if adds_up {
            merge = merge.when_matched_update(None, [(state.v(), (old.clone() + new) % lit(100))]);
        }
        merge = merge.when_not_matched_insert_all(lit(inserts));
        if sweeps {
            merge = merge
                .when_not_matched_by_source_delete(old.gt(lit(90)))
                .when_not_matched_by_source_update(col("p").is_null(), [("p", lit("a"))]);
        }
        let outcome = block_on(self.table.merge(&merge, &self.options));
        let is_taken = |new: &Row| {
            let old = state.rows.iter().find(|old| old.k == new.k).and_then(|old| old.v);
            let is_newer = old.zip(new.v).is_some_and(|(a, b)| a < b);
            adds_up || replaces && (is_newer || deletes && new.v.is_some_and(|v| v < 20))
        };
        if let Some(twin) = twin.filter(|twin| repeats && is_taken(twin)) {
            assert_fails(
                outcome,
                ErrorKind::InvalidInput,
                &["ambiguous", &format!("k = {}", twin.k)],
            );
            return None;
        }
        let is_new = |new: &&Row| inserts && state.rows.iter().all(|old| old.k != new.k);
        let inserted: Vec<_> = source.iter().filter(is_new).cloned().collect();
        let merged = |old: &Row| match source.iter().find(|new| new.k == old.k) {
            Some(new) if deletes && new.v.is_some_and(|v| v < 20) => None,
            Some(new) if replaces && old.v.zip(new.v).is_some_and(|(a, b)| a < b) => {
                Some(new.clone())
            }
            Some(new) if adds_up => {
                Some(Row { v: old.v.zip(new.v).map(|(a, b)| (a + b) % 100), ..*old })
            }
            None if sweeps && old.v.is_some_and(|v| v > 90) => None,
            None if sweeps => Some(Row { p: old.p.or(Some("a")), ..*old }),
            _ => Some(old.clone()),
        };
        assert_eq!(outcome.as_ref().unwrap().rows(), inserted.len() as u64);
        state.rows = state.rows.iter().filter_map(merged).chain(inserted).collect();
        outcome.ok()
    }

    fn restore(&mut self, state: &mut State) -> Option<Written> {
        let version = self.random.random_range(0..=self.table.version());
        let outcome = block_on(self.table.restore(version, &WriteOptions::new()));
        if outcome.is_err() && version < self.vacuumed_at {
            assert_fails(outcome, ErrorKind::InvalidInput, &["VACUUM"]);
            return None;
        }
        let then = &self.history[version as usize];
        let is_reshaped = (then.extra, then.is_wide) != (state.extra, state.is_wide);
        *state = State { breaks_feed: is_reshaped, ..then.clone() };
        Some(outcome.unwrap())
    }

    fn alteration(&mut self, state: &mut State) -> (&'static str, Alter) {
        let change = Alter::new().set_property("delta.columnMapping.mode", "name");
        match self.random.random_range(0..4) {
            0 if state.extra.take().is_some() => {
                state.rows.iter_mut().for_each(|row| row.extra = None);
                ("reshape", change.drop_column("extra"))
            }
            0 => {
                self.next_key += 1;
                state.extra = Some(self.next_key);
                ("reshape", change.add_column(Field::new("extra", DataType::Int64, true)))
            }
            1 => {
                let old = state.v();
                state.is_renamed ^= true;
                ("rename", change.rename_column(old, state.v()))
            }
            2 => {
                state.is_wide = true;
                let change = change.set_property("delta.enableTypeWidening", "true");
                ("reshape", change.widen_column(state.v(), DataType::Int64))
            }
            _ => {
                state.is_constrained ^= true;
                let change = Alter::new().drop_constraint_if_exists("c");
                (
                    "constrain",
                    if state.is_constrained {
                        change.add_constraint("c", CONSTRAINT)
                    } else {
                        change
                    },
                )
            }
        }
    }

    fn new_rows(&mut self, state: &State) -> Vec<Row> {
        let count = self.random.random_range(1..40);
        let row = |_| {
            self.next_key += 1;
            Row {
                k: self.next_key,
                p: [None, Some("a"), Some("b"), Some("c/d")][self.random.random_range(0..4)],
                v: self.random.random_bool(0.9).then(|| self.random.random_range(0..100)),
                extra: state.extra.map(|_| self.random.random_range(0..9)),
            }
        };
        (0..count).map(row).collect()
    }

    fn predicate(&mut self, state: &State) -> (Expr, Test) {
        let (key, value) =
            (self.random.random_range(0..=self.next_key), self.random.random_range(0..100));
        match self.random.random_range(0..5) {
            0 => (col("p").eq(lit("a")), Box::new(|row| row.p == Some("a"))),
            1 => (col("k").lt(lit(key)), Box::new(move |row| row.k < key)),
            2 => (col("k").eq(lit(key)), Box::new(move |row| row.k == key)),
            3 => ((col("k") % lit(3)).eq(lit(0)), Box::new(|row| row.k % 3 == 0)),
            _ => (col(state.v()).gt(lit(value)), Box::new(move |row| row.v > Some(value))),
        }
    }
}
