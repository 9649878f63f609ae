//! One pass, on a guess at the types, gives what two passes do or else fails.

use photic_formats::Guess;

use super::*;

/// Past the rows that are looked at first, and past their last chunk.
const ROWS: usize = 24_000;

/// Whether the guess held.
fn holds(name: &str, text: &str) -> bool {
    let (store, guess) = (Store::with(&[(name, text)]), Guess::new());
    let reader = FileReader::new().with_guess(Some(&guess));
    let guessed = block_on(reader.read(store.find(name, &reader).unwrap()));
    let is_guessed = guess.may_be_wrong();
    let Ok((rows, guessed)) = guessed.and_then(|it| Ok((batches(&it)?, it))) else {
        assert_eq!(guess.may_be_wrong(), is_guessed);
        return false;
    };
    let whole = store.read(name).unwrap();
    assert!(!guess.may_be_wrong() && guessed.notes() == whole.notes());
    assert!(rows == batches(&whole).unwrap(), "{}", &text[text.len() - 40..]);
    is_guessed
}

#[test]
fn a_late_value_of_csv_is_never_bent_to_fit() {
    for (usual, last, held) in [
        ("7", "-8", true),
        ("7", "", true),
        ("0.5", "1e3", true),
        ("2026-01-31", "2024-02-29", true),
        ("word", "007", true),
        ("7", "7.0", false),
        ("7", "007", false),
        ("0.5", "+1", false),
        ("1.234", "\"1.234,5\"", false),
        ("2026-01-31", "20260131", false),
        ("0.12345678901234567891", "0.100000000000000000000", false),
        ("", "1", false),
        ("007", "\"1,5\"", false),
        ("7", ",\n7", false),
    ] {
        let padding = "x".repeat(150);
        let rows = format!("{usual},{padding}\n").repeat(ROWS);
        assert_eq!(holds("a.csv", &format!("a,b\n{rows}{last},x\n")), held, "{last}");
    }
}

#[test]
fn a_late_value_of_json_is_never_bent_to_fit() {
    for (usual, last, held) in [
        ("7", "null", true),
        (r#"[{"c":1}]"#, r#"[{},{"C":2}]"#, true),
        ("7", r#""7""#, false),
        ("true", r#""true""#, false),
        ("7", r#"7,"new":1"#, false),
        (r#"[{"c":1}]"#, r#"[{"c":1.5}]"#, false),
        ("[]", "[1]", false),
        (r#""word""#, "{}", false),
    ] {
        let row = |value| format!("{{\"a\":{value},\"b\":\"{}\"}}\n", "x".repeat(150));
        assert_eq!(holds("a.json", &(row(usual).repeat(ROWS) + &row(last))), held, "{last}");
    }
}
