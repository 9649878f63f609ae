//! What only a terminal is shown: the prompt, fitted tables and progress.

use std::process::Child;

use nix::pty::{Winsize, openpty};

use super::*;

const COLUMNS: u16 = 40;

struct Terminal {
    keyboard: fs::File,
    child: Child,
}

impl Terminal {
    fn run(folder: &Folder, arguments: &[&str]) -> Self {
        let size = Winsize { ws_row: 24, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut command = Command::new("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_photic")]).args(arguments);
        command.current_dir(folder.0.path()).env("PHOTIC_HISTORY", "history").env("TERM", "xterm");
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self { keyboard: pty.master.into(), child }
    }

    /// What is printed up to the end of `wanted`.
    #[track_caller]
    fn until(&mut self, wanted: &str) -> String {
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(wanted.as_bytes()) {
            let read = self.keyboard.read_exact(&mut byte);
            assert!(read.is_ok(), "no {wanted:?} in {:?}", String::from_utf8_lossy(&seen));
            seen.extend(byte);
        }
        text(&seen)
    }

    /// Types `keys` at the next prompt.
    fn enter(&mut self, keys: &str) {
        self.until("> ");
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn the_prompt_outlives_errors_and_ctrl_c_and_remembers() {
    let folder = Folder::new();
    let mut terminal = Terminal::run(&folder, &["sql", "-t", "sales=sales"]);
    terminal.enter("select nope;\r");
    terminal.until("error: no column");
    terminal.enter("select sum(value % 2) from range(9e18::bigint);\r");
    terminal.until("working");
    terminal.keyboard.write_all(b"\x03").unwrap();
    terminal.until("cancelled");
    terminal.enter("select sum(amount) + 1000\r");
    terminal.until("...");
    terminal.enter("from sales;\r");
    terminal.until("1031");
    terminal.enter("\x04");
    assert!(terminal.child.wait().unwrap().success());

    let mut terminal = Terminal::run(&folder, &["sql", "-t", "sales=sales"]);
    terminal.enter("\x1b[A\r");
    terminal.until("1031");
}

#[test]
fn a_table_fits_the_window_and_its_text_stays_text() {
    let sql =
        "select chr(27) || '[2J' a, repeat('語', 50) b, repeat('x', 50) c, 1 d from range(500)";
    let shown = Terminal::run(&Folder::new(), &["sql", "--max-rows=2", sql]).until("(2 shown)");
    let rows: Vec<_> = shown.lines().filter(|line| line.starts_with(['|', '+'])).collect();
    assert!(rows.iter().all(|row| console::measure_text_width(row) <= COLUMNS.into()), "{shown}");
    assert!(rows[3].contains(r"\u{1b}[2J") && rows[3].contains("語…"), "{shown}");
    assert!(shown.contains("500 rows (2 shown; see --max-rows), 4 columns"), "{shown}");
}

#[test]
fn the_prompt_completes_colours_and_takes_commands() {
    let folder = Folder::new();
    let mut terminal = Terminal::run(&folder, &["sql", "-t", "sales=sales"]);
    terminal.enter("help\r");
    terminal.until(".timer on|off");
    terminal.enter(".tables\r");
    terminal.until("| sales");
    terminal.enter(".timer on\r");
    terminal.enter("sele\t");
    terminal.until("\x1b[1mselect");
    terminal.keyboard.write_all(b" count(*) + 4000 from sa\t where amo\t > 1;\r").unwrap();
    terminal.until("4001");
    terminal.until("took ");
    terminal.enter(".quit\r");
    assert!(terminal.child.wait().unwrap().success());
}
